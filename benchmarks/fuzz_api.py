"""Runs Schemathesis against a demo server of its own: python benchmarks/fuzz_api.py PATH/TO/schemathesis"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx

WEIR = Path(sys.executable).with_name("weir")
CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
# These would have the server call addresses that the fuzzer made up.
CALLING_OUT = ("channels_create", "channels_test_create", "deliveries_retry_create")
# It can revoke the fuzzer's own token, so it goes last.
REVOKING = "tokens_destroy"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("schemathesis")
    parser.add_argument("--port", default="0")
    parser.add_argument("--examples", default="25", help="Random cases for each operation.")
    parser.add_argument("--seed", default="1")
    parser.add_argument("--phases", default="coverage,fuzzing")
    parser.add_argument("--id", type=int, help="The id for every path. Random ones mostly find nothing.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="weir-fuzz-") as home:
        # Nothing else is inherited, so the server knows no database, broker, mail server or forge.
        variables = {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
        variables |= {"WEIR_HOME": home, "WEIR_RATE_LIMIT": "0"}
        log = Path(home, "server.log")
        with log.open("w") as output:
            server = subprocess.Popen(
                [WEIR, "demo", "--port", options.port], env=variables, stdout=output, stderr=output
            )
        try:
            status = fuzz(options, address_of(server, log), admin_token(variables), home)
        finally:
            server.terminate()
            server.wait()
        # A background task that fails on what was stored shows only here.
        errors = len(re.findall(r"^\S+ \S+ ERROR ", log.read_text(), re.MULTILINE))
        print(f"{log.read_text() if errors else ''}Errors in the server's log: {errors}")
        return 1 if status or errors else 0


def address_of(server: subprocess.Popen[bytes], log: Path) -> str:
    while not (found := re.search(r"Weir is at (\S+)", log.read_text())):
        if server.poll() is not None:
            sys.exit(log.read_text())
        time.sleep(0.2)
    return found[1].rstrip("/")


def admin_token(variables: dict[str, str]) -> str:
    subprocess.check_output([WEIR, "user", "add", "fuzzer@example.com", "--role", "admin"], env=variables)
    return subprocess.check_output([WEIR, "token", "create", "fuzzer@example.com"], env=variables, text=True).strip()


def fuzz(options: argparse.Namespace, address: str, token: str, folder: str) -> int:
    headers = {"Authorization": f"Bearer {token}"}
    paths = httpx.get(f"{address}/api/v1/schema", headers=headers, timeout=60).json()["paths"]
    if missing := set(CALLING_OUT) - {each["operationId"] for path in paths.values() for each in path.values()}:
        sys.exit(f"Cannot leave out {', '.join(missing)}: the schema names them otherwise now.")
    if httpx.get(f"{address}/api/v1/channels", headers=headers).json()["results"]:
        sys.exit("The demo has a channel, which the server would call.")
    command = [options.schemathesis, "run", f"{address}/api/v1/schema", f"--header=Authorization: Bearer {token}"]
    command += [f"--checks={CHECKS}", f"--max-examples={options.examples}", f"--seed={options.seed}"]
    command += [f"--phases={options.phases}", "--continue-on-failure", "--no-shrink", "--max-redirects=0"]
    if options.id:
        Path(folder, "schemathesis.toml").write_text(f'[parameters]\n"path.id" = {options.id}\n')
    most = [f"--exclude-operation-id={name}" for name in (*CALLING_OUT, REVOKING)]
    passes = (most, [f"--include-operation-id={REVOKING}"])
    return max(subprocess.run(command + chosen, cwd=folder).returncode for chosen in passes)


if __name__ == "__main__":
    sys.exit(main())
