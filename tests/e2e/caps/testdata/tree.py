"""tree.py SEED CAP RATE: a random tree of processes for a cap of that many MiB, whose
steps grow by RATE MiB a second.

Prints "fits" if its steps need not overlap, so that it must finish.
"""
import os, random, signal, socket, sys, time

rng, cap, rate = random.Random(int(sys.argv[1])), int(sys.argv[2]), int(sys.argv[3])


def grow(share, between=lambda: None):
    kept = []
    for _ in range(max(1, int(cap * share / 2))):
        kept.append(b"x" * (2 << 20))
        between()
        time.sleep(2 / rate)
    return kept


def fork(work, *args):
    pid = os.fork()
    if pid == 0:
        work(*args)
        os._exit(0)
    return pid


def wait(pids):
    assert all(os.waitpid(pid, 0)[1] == 0 for pid in pids)


def step(share, rest, helper):
    kept = grow(share)
    if helper:  # as a compiler waits for its linker
        wait([fork(grow, 0.05)])
    time.sleep(rest)


def uneven():
    wait([fork(step, rng.uniform(0.03, 0.33), rng.uniform(0, 0.3), rng.random() < 0.3) for _ in range(rng.randint(5, 10))])


def nested():
    def folder(shares):
        wait([fork(step, share, 0.05, False) for share in shares])

    wait([fork(folder, [rng.uniform(0.1, 0.3) for _ in range(3)]) for _ in range(3)])


def pipes():
    def stage(source, sink, share):
        kept = []
        for _ in range(40):
            data = source.read(1 << 17)
            kept.append(b"x" * int(cap * share * 2**20 / 40))
            sink.write(data)
            sink.flush()

    stages, source, pids = rng.randint(2, 4), open("/dev/zero", "rb"), []
    for i in range(stages):
        read, write = os.pipe()
        sink = open(write if i < stages - 1 else "/dev/null", "wb")
        pids.append(fork(stage, source, sink, rng.uniform(0.5, 1.1) / stages))
        source = open(read, "rb")
    wait(pids)


def served():
    listener = socket.socket(socket.AF_UNIX)
    listener.bind("/tmp/server")
    listener.listen(64)

    def serve(delay):
        time.sleep(delay)  # it may be the newest to grow
        kept = grow(0.15)
        while True:
            with listener.accept()[0] as client:
                client.sendall(b"ok")

    def ask():
        with socket.socket(socket.AF_UNIX) as server:
            server.connect("/tmp/server")
            assert server.recv(2) == b"ok"

    clients = [fork(grow, rng.uniform(0.1, 0.25), ask) for _ in range(rng.randint(3, 7))]
    server = fork(serve, rng.uniform(0, 0.2))
    wait(clients)
    os.kill(server, signal.SIGKILL)


def barrier():
    ranks, spins = rng.randint(2, 5), rng.random() < 0.3

    def rank(share):
        kept = grow(share)
        open("/tmp/rank%d" % os.getpid(), "w").close()
        while sum(name.startswith("rank") for name in os.listdir("/tmp")) < ranks:
            spins or time.sleep(0.05)

    wait([fork(rank, rng.uniform(0.5, 1.1) / ranks) for _ in range(ranks)])


shape = [uneven, pipes, served, nested, barrier][int(sys.argv[1]) % 5]
print(shape.__name__, "fits" if shape in (uneven, nested, served) else "", flush=True)
shape()
