TESTS += %D%/run.sh
EXTRA_DIST += %D%/run.sh %D%/client.c %D%/failing_allocator.c %D%/failing_flock.c %D%/plugin-0.1 %D%/schema-1 %D%/schema-2 $(wildcard $(srcdir)/%D%/*.py)
