EXTRA_PROGRAMS += %D%/workloads
%C%_workloads_SOURCES = %D%/workloads.c %D%/timing.h
%C%_workloads_LDADD = libnumzoo.la $(BLAS_LIBS) $(DEPS_LIBS) -lm
CLEANFILES += %D%/workloads
EXTRA_DIST += %D%/accumulators_beside_apytypes.py %D%/workloads_beside_pytorch.py
