# No page stays writable and executable, and constants that hold addresses are read-only.
same a.c
