"""Many studies to one set of tables. `running.batch` does it all, and docs/batch.md describes the files."""
