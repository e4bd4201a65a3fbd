"""Runs the console examples of one page, and compares their output: manual.py PAGE BINARY BROKERS PORT.

A block with a title is saved under that name first. With WRITE=1, the page is given the output that was seen.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BLOCK = re.compile(r'^```(\w+)(?: title="([^"]+)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
# Some sample files end at the present, and what fits depends on the machine.
VOLATILE = re.compile(r"20\d\d-\d\d-\d\dT[\d:]+Z|(?<=ids held).*")


def main(page, binary, brokers, port):
    page, may_write, services = Path(page), os.environ.get("WRITE") == "1", []
    real = {"localhost:9092": brokers, "127.0.0.1:9464": f"127.0.0.1:{port}"}
    environment = os.environ | {
        "PATH": f"{Path(binary).parent}:{os.environ['PATH']}",
        "STREAMEVAL_KAFKA__BROKERS": brokers,
        "STREAMEVAL_LISTEN": f"127.0.0.1:{port}",
        "NO_PROXY": "127.0.0.1",
    }

    def output_of(command):
        for shown, address in real.items():
            command = command.replace(shown, address)
        if command.endswith("&"):
            services.append(subprocess.Popen(["bash", "-c", "exec " + command[:-1]], cwd=folder, env=environment))
            return ""
        done = subprocess.run(["bash", "-c", f"exec 2>&1; {command}"], cwd=folder, env=environment, capture_output=True)
        output = done.stdout.decode()
        assert done.returncode == 0 or command.startswith("curl"), f"{command}\n{output}"
        for shown, address in real.items():
            output = output.replace(address, shown)
        return output

    def run(example):
        command, wanted = example.split("\n", 1)
        # The service answers once it has got that far.
        deadline = time.monotonic() + ((100 if may_write else 300) if command.startswith("curl") else 0)
        while True:
            found = output_of(command)
            if VOLATILE.sub("", found).strip() == VOLATILE.sub("", wanted).strip() and (
                found or deadline < time.monotonic()
            ):
                return f"$ {example}"
            if deadline < time.monotonic():
                assert may_write, f"{page.name}: {command}\n--- the page has\n{wanted}--- and it printed\n{found}"
                return f"$ {command}\n{found.rstrip()}\n"
            time.sleep(1)

    def visit(block):
        language, title, text = block.groups()
        if title:
            (Path(folder) / title).write_text(text)
        if language != "console":
            return block[0]
        return "```console\n" + "".join(map(run, re.split(r"^\$ ", text, flags=re.MULTILINE)[1:])) + "```"

    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "docs").symlink_to(Path(__file__).parents[3] / "docs")
        try:
            seen = BLOCK.sub(visit, page.read_text())
        finally:
            for service in services:
                service.kill()
                service.wait()
    if may_write:
        page.write_text(seen)


if __name__ == "__main__":
    main(*sys.argv[1:])
