import json
from concurrent.futures import ThreadPoolExecutor

from sif.snakemake_integration.worker import Worker

EXIT_AT_NEXT_TICK = "import os, time; time.sleep(0.05 - time.time() % 0.05); os._exit(3)"


def test_simultaneous_exits_are_all_reported(tmp_path):
    (script := tmp_path / "job.py").write_text(EXIT_AT_NEXT_TICK)
    request = json.dumps({"script": str(script), "environment": {}})
    worker = Worker((), thread_count=1)

    def get_exit_status(_):
        with worker.connect() as connection, connection.makefile() as replies:
            connection.sendall(f"{request}\n".encode())
            _process_id, exit_status = replies
        return int(exit_status)

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(get_exit_status, range(160))) == [3] * 160
