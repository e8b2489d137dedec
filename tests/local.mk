# The tests of the command expect the CPU; the GPU has its own.
AM_TESTS_ENVIRONMENT = export \
	top_srcdir='$(abs_top_srcdir)' top_builddir='$(abs_top_builddir)' PYTHON='$(PYTHON)' \
	NVCC='$(INSTALLED_NVCC)' CUDA_VISIBLE_DEVICES=;

# A C test is one program: its own sources, then these.
test_sources = %D%/support/main.c %D%/support/support.h
test_cppflags = $(AM_CPPFLAGS) -I$(srcdir)/tests $(CHECK_CFLAGS)
test_libraries = libinternal.la $(CHECK_LIBS)

# support/main.c intercepts this function, so that a test can choose the CPU variant.
$(check_PROGRAMS) %D%/cuda/test_gpu$(EXEEXT): private LIBS += -Wl,--wrap=nz_get_active_isa

EXTRA_DIST += %D%/support/mpirun.sh

include %D%/fuzz/local.mk

if HAVE_CHECK
include %D%/formats/local.mk
include %D%/oracle/local.mk
include %D%/pinned/local.mk
include %D%/workload/local.mk
include %D%/backend/local.mk
include %D%/cuda/local.mk
include %D%/sweep/local.mk
include %D%/process/local.mk
include %D%/cli/local.mk
TESTS += $(check_PROGRAMS)
else
check-local:
	@echo 'The tests need the Check library; install it and run configure again.' >&2; exit 1
endif
