"""Run every benchmark, or those whose names hold one of the given words."""

import sys

if __name__ == "__main__":
    import in_memory  # noqa: F401, I001 - each registers its benchmarks, in this order
    import solvers  # noqa: F401
    import on_files  # noqa: F401
    import panels  # noqa: F401
    import questions  # noqa: F401
    import accuracy  # noqa: F401
    from harness import BENCHMARKS, HEADER

    print(HEADER)
    for run in BENCHMARKS:
        if any(word in run.__name__ for word in sys.argv[1:] or [""]):
            run()
