ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE -DNZ_CHECK_STATUSES -DNZ_VERSION='"$(PACKAGE_VERSION)"' -DNZ_CPU_VARIANT_COUNT=$(CPU_VARIANT_COUNT) \
	-I$(srcdir) -I$(srcdir)/sim -I$(srcdir)/formats -Iformats $(BLAS_CFLAGS) $(DEPS_CFLAGS)
AM_CFLAGS = $(NUMERIC_CFLAGS) $(STRUCT_CFLAGS) $(WARNING_CFLAGS) $(OPENMP_CFLAGS) -fvisibility=hidden

# Each directory's local.mk adds to these.
library_sources =
kernel_sources =
bin_PROGRAMS =
check_PROGRAMS =
EXTRA_PROGRAMS =
TESTS =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = numzoo.pc.in LICENSE CITATION.cff environment.yml quickstart docs experiments \
	$(wildcard $(srcdir)/*.md)
man_MANS = docs/numzoo.1

include_HEADERS = sim/numzoo.h
pkginclude_HEADERS = sim/numzoo/format.h sim/numzoo/quantize.h sim/numzoo/status.h \
	sim/numzoo/sweep.h sim/numzoo/tensor.h sim/numzoo/verify.h sim/numzoo/workload.h
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = numzoo.pc

# A plugin's GPU kernels include Random123.
if DOWNLOADED_RANDOM123
install-data-local:
	$(MKDIR_P) '$(DESTDIR)$(includedir)' && cp -R formats/Random123 '$(DESTDIR)$(includedir)'
uninstall-local:
	rm -rf '$(DESTDIR)$(includedir)/Random123'
distclean-local:
	rm -rf formats/Random123
endif

variant_libraries = libbaseline.la
libbaseline_la_SOURCES = $(kernel_sources)
libbaseline_la_CFLAGS = $(AM_CFLAGS) $(VECTOR_CFLAGS) -DNZ_ISA_NAME=baseline
if HAVE_AVX2
variant_libraries += libavx2.la
libavx2_la_SOURCES = $(kernel_sources)
libavx2_la_CFLAGS = $(AM_CFLAGS) $(VECTOR_CFLAGS) -DNZ_ISA_NAME=avx2 $(AVX2_CFLAGS)
endif
if HAVE_AVX512
variant_libraries += libavx512.la
libavx512_la_SOURCES = $(kernel_sources)
libavx512_la_CFLAGS = $(AM_CFLAGS) $(VECTOR_CFLAGS) -DNZ_ISA_NAME=avx512 $(AVX512_CFLAGS)
endif

# The tests link libinternal to reach what libnumzoo hides.
noinst_LTLIBRARIES = $(variant_libraries) libinternal.la
libinternal_la_SOURCES = $(library_sources)
libinternal_la_LIBADD = $(variant_libraries) $(DEPS_LIBS) -lm

lib_LTLIBRARIES = libnumzoo.la
libnumzoo_la_SOURCES =
libnumzoo_la_LIBADD = libinternal.la
libnumzoo_la_LDFLAGS = -version-info 0:0:0 -no-undefined

include formats/local.mk
include sim/base/local.mk
include sim/tensor/local.mk
include sim/format/local.mk
include sim/numerics/local.mk
include sim/plan/local.mk
include sim/cpu/quantize/local.mk
include sim/cpu/gemm/local.mk
include sim/cpu/accumulate/local.mk
include sim/cpu/pool/local.mk
include sim/backend/local.mk
include sim/quantize/local.mk
include sim/oracle/local.mk
include sim/workload/local.mk
include cuda/local.mk
include sim/sweep/local.mk
include sim/report/local.mk
include sim/cli/local.mk
include python/local.mk
include tests/local.mk
include bench/local.mk
