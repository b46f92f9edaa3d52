"""The parts that a plain install leaves out, and the extras that bring them."""

PARTS = {
    "airflow": ("Airflow", "airflow"),
    "boto3": ("boto3", "pipeline"),
    "botocore": ("boto3", "pipeline"),
    "fsspec": ("fsspec", "pipeline"),
    "dvc": ("DVC", "pipeline"),
    "great_expectations": ("Great Expectations", "pipeline"),
    "matplotlib": ("Matplotlib", "pipeline"),
    "nncf": ("NNCF", "pipeline"),
    "onnxruntime": ("ONNX Runtime", "pipeline"),
    "onnxscript": ("ONNX Script", "pipeline"),
    "pystac_client": ("pystac-client", "pipeline"),
    "tifffile": ("tifffile", "pipeline"),
    "sklearn": ("scikit-learn", "pipeline"),
    "timm": ("timm", "torch"),
    "torch": ("PyTorch", "torch"),
    "transformers": ("Transformers", "torch"),
}


def missing_part(module: str) -> str | None:
    if not (part := PARTS.get(module.partition(".")[0])):
        return None
    return (
        f"This needs {part[0]}, which is not installed. Install sarship with its `{part[1]}` "
        f'extra: in its checkout, pip install ".[{part[1]}]"'
    )
