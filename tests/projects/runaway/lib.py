import os
import subprocess
import sys
import threading
import time

STEP = 1


def spins(x):
    while x is None:  # caught
        pass


def counts(x):
    while x != 0:
        x = x - STEP  # caught


def sleeps(x):
    if x is None:  # caught
        time.sleep(1000)


def eats(x):
    hoard = []
    while x is None:  # caught
        hoard.append(bytearray(1 << 28))


def floods(x):
    while x is None:  # caught
        os.write(1, bytes(1 << 16))


def spawns(x):
    if x is None:  # caught
        subprocess.Popen(
            [sys.executable, "-c", "import time; time.sleep(1000)", os.getcwd()], start_new_session=True
        ).wait()


def never_exits(x):
    if x is None:  # caught
        threading.Timer(1000, print).start()


def only_slower(x):
    if x is None:  # survives
        time.sleep(0.8)
