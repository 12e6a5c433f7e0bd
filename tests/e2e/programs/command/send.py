"""Send the collector each JSON argument as a message, or act on it.

The actions are ["exit", 3], ["sleep", 9], and ["repeat", FINDING, 9], which varies its key.
"""

import json
import os
import socket
import sys
import time


def send(message):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(os.environ["CUWHY_COLLECTOR"] + "/socket")
        line = message if isinstance(message, str) else json.dumps({"pid": os.getpid(), **message})
        connection.sendall(line.encode() + b"\n")
        print(connection.makefile().read(), end="", flush=True)


def repeat(finding, count):
    for number in range(count):
        send(finding | {"key": str(number)})


for step in map(json.loads, sys.argv[1:]):
    if isinstance(step, list):
        {"exit": sys.exit, "sleep": time.sleep, "repeat": repeat}[step[0]](*step[1:])
    else:
        send(step)
