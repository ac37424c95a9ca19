"""`python -m qbm_qiskit`."""

from .cli import main

raise SystemExit(main())
