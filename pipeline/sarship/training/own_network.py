"""Puts the code of a user's network into its settings, so that it goes wherever those go."""

import json

from sarship.layout import Project
from sarship.plugins import Plugin, advertised
from sarship.settings.schema import Params
from sarship_models.networks.options import Options, OwnCode, OwnOptions


def network_of(project: Project, params: Params, model: str) -> Options:
    network = params.models[model].network
    if not isinstance(network, OwnOptions):
        return network
    if project.is_job:  # a worker has neither the project's plugins nor its packages
        facts = json.loads((project.inventory / f"train-{model}.json").read_bytes())
        return network.model_copy(update={"own": OwnCode.model_validate(facts["own"])})
    target = advertised("networks").get(network.family, network.family)
    code = Plugin.find(project, target.partition(":")[0]).code
    return network.model_copy(update={"own": OwnCode(target=target, code=code)})
