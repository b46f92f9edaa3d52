"""Writes the secrets that compose.yaml needs: python docker/make_env.py PROJECT [FILE]"""

import base64
import os
import secrets
import sys
from pathlib import Path

SECRETS = (
    "POSTGRES_PASSWORD REDIS_PASSWORD S3_KEY S3_SECRET JWT_SECRET API_SECRET AIRFLOW_ADMIN_PASSWORD"
)


def main(project: str, file: str = str(Path(__file__).with_name(".env"))) -> None:
    folder = Path(project).resolve()
    if not (folder / "params.yaml").is_file():
        sys.exit(f"{folder} is no project. Make one with `sarship init`.")
    if Path(file).exists():
        sys.exit(f"{file} exists, and the databases know its passwords. Edit it in place.")
    values = {name: secrets.token_hex(32 if "SECRET" in name else 12) for name in SECRETS.split()}
    values["FERNET_KEY"] = base64.urlsafe_b64encode(os.urandom(32)).decode()
    values |= {"PROJECT": str(folder), "PROJECT_UID": str(folder.stat().st_uid or 1000)}
    Path(file).touch(0o600)
    Path(file).write_text("".join(f"{name}='{value}'\n" for name, value in values.items()))
    print(f"Wrote {file}. Airflow's user is admin, with its AIRFLOW_ADMIN_PASSWORD.")
    if folder.stat().st_uid == 0:
        print(f"The containers do not run as root: chown -R 1000 '{folder}'")


if __name__ == "__main__":
    main(*sys.argv[1:])
