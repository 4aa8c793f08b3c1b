"""Read users' tables and write results. Writing CSV loads no pandas."""
