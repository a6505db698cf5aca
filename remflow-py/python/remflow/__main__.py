"""`python -m remflow`."""

import sys

from remflow._cli import main

sys.exit(main())
