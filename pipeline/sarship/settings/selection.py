"""The part of the pipeline that one `sarship run` is asked for. Its stages inherit it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import BaseModel

from sarship.settings.schema import Params

VARIABLE = "SARSHIP_SELECTION"


class Selection(BaseModel, frozen=True):
    tasks: list[str] = []
    models: list[str] = []
    until: str | None = None
    promote: bool = True

    @classmethod
    def inherited(cls) -> "Selection":
        selection = cls.model_validate_json(os.environ.get(VARIABLE, "{}"))
        is_experiment = "DVC_EXP_BASELINE_REV" in os.environ
        return selection.model_copy(update={"promote": False}) if is_experiment else selection

    @contextmanager
    def passed_on(self) -> Iterator[None]:
        os.environ[VARIABLE] = self.model_dump_json()
        try:
            yield
        finally:
            del os.environ[VARIABLE]

    def narrow(self, params: Params) -> Params:
        tasks = {name: params.tasks[name] for name in params.task_names(self.tasks)}
        models = {name: params.models[name] for name in params.model_names(self.models)}
        return params.model_copy(update={"tasks": tasks, "models": models})

    def left_out(self, params: Params) -> set[str]:
        """The stages of other tasks and models."""

        def stages(own: Params) -> set[str]:
            trained = {f"train@{task}-{model}" for task in own.tasks for model in own.models}
            return trained | {f"evaluate@{task}" for task in own.tasks}

        return stages(params) - stages(self.narrow(params))
