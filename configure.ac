AC_INIT([numzoo], [0.2.0])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wno-portability])
AM_SILENT_RULES([yes])

: "${CFLAGS=-O2 -g}"
AC_PROG_CC
AC_MSG_CHECKING([whether $CC is at least GCC 16 or Clang 22])
AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[
#if defined(__clang__) ? __clang_major__ < 22 : __GNUC__ < 16
#error too old
#endif]])], [AC_MSG_RESULT([yes])], [AC_MSG_RESULT([no])
  AC_MSG_ERROR([CC=$CC: expected GCC 16 or Clang 22, or later, for C23; docs/building.md says how to get one])])
AC_CANONICAL_HOST
LT_INIT([disable-static])

AC_OPENMP
AS_IF([test "$ac_cv_prog_c_openmp" = unsupported], [AC_MSG_ERROR([numzoo needs OpenMP])])
AC_SEARCH_LIBS([dlopen], [dl])

dnl Random123 is only headers, and conda-forge has no package of it.
AC_ARG_VAR([RANDOM123_URL], [the source archive of Random123 1.14.0, downloaded if its headers are missing])
: "${RANDOM123_URL=http://deb.debian.org/debian/pool/main/libr/librandom123/librandom123_1.14.0+dfsg.orig.tar.xz}"
random123_sha256=0ed9bf1de7732303f35529ff9b42b0ab84e1fbeaad8ba97768440d8e2b109e87
AC_CHECK_HEADER([Random123/philox.h], [rm -rf formats/Random123], [test -f formats/Random123/philox.h || {
  AC_MSG_NOTICE([downloading Random123 from $RANDOM123_URL])
  AS_MKDIR_P([formats])
  curl -fsSL -o conftest.tar.xz "$RANDOM123_URL" &&
    echo "$random123_sha256  conftest.tar.xz" | sha256sum --check --quiet &&
    tar -xf conftest.tar.xz -C formats --strip-components=2 random123-1.14.0/include/Random123 ||
    AC_MSG_ERROR([RANDOM123_URL=$RANDOM123_URL: expected an archive with SHA-256 $random123_sha256; install Random123's headers, or give a file:// URL of a copy])
}])
AM_CONDITIONAL([DOWNLOADED_RANDOM123], [test -d formats/Random123])

dnl Only a module links OpenBLAS. The library loads it for the first matrix product.
PKG_CHECK_MODULES([BLAS], [openblas])
PKG_CHECK_VAR([BLAS_CONFIG], [openblas], [openblas_config])
blas_max_threads=$(echo "$BLAS_CONFIG" | sed -nE 's/.*MAX_THREADS=([[0-9]]+).*/\1/p')
AC_SUBST([BLAS_CFLAGS], ["$BLAS_CFLAGS ${blas_max_threads:+-DNZ_OPENBLAS_MAX_THREADS=$blas_max_threads}"])
PKG_CHECK_MODULES([DEPS], [gsl mpfr hdf5 yaml-0.1 jansson libxxhash libzip])
PKG_CHECK_MODULES([CHECK], [check], [have_check=yes], [have_check=no])
AM_CONDITIONAL([HAVE_CHECK], [test "$have_check" = yes])

AC_ARG_WITH([mpi], [AS_HELP_STRING([--without-mpi], [leave out numzoo-mpi, even if MPI is there])])
have_mpi=no
AS_IF([test "$with_mpi" != no], [
  for mpi_package in mpi-c ompi-c mpich impi; do
    PKG_CHECK_EXISTS([$mpi_package], [break])
  done
  PKG_CHECK_MODULES([MPI], [$mpi_package], [have_mpi=yes], [have_mpi=no])
])
AS_IF([test "$with_mpi:$have_mpi" = yes:no],
  [AC_MSG_ERROR([pkg-config finds no MPI; set MPI_CFLAGS and MPI_LIBS])])
AM_CONDITIONAL([HAVE_MPI], [test "$have_mpi" = yes])

AC_ARG_ENABLE([cuda],
  [AS_HELP_STRING([--enable-cuda@<:@=auto|yes|no|if-gpu@:>@],
    [build the GPU back end if nvcc works (the default); require it; leave it out; or, on a machine with no GPU, compile it only for "make gpu-bundle"])])
AC_ARG_VAR([NVCC], [the CUDA compiler])
AC_ARG_VAR([NVCCFLAGS], [further flags for it])
AC_ARG_VAR([CUDA_HOST_CXX], [the host compiler for nvcc; by default the first one that it accepts])
AC_ARG_VAR([CUDA_ARCHS], [GPUs to make machine code for, oldest first; by default those of 80 90 100 that nvcc knows])
CUDA_STATUS="nvcc was not found"
AS_IF([test "$enable_cuda" = no], [NVCC= CUDA_STATUS="configure was given --disable-cuda"],
  [AC_PATH_PROG([NVCC], [nvcc], [], [$PATH:/usr/local/cuda/bin])])
AS_IF([test -n "$NVCC"], [
  : "${CUDA_ARCHS=$("$NVCC" --list-gpu-code | sed -nE 's/^sm_(80|90|100)$/\1/p' | sort -n | xargs)}"
  dnl nvcc rejects host compilers that are newer than itself.
  AC_MSG_CHECKING([for a host compiler with which $NVCC compiles a kernel])
  echo '__global__ void clear(float *x) { *x = 0; }' >conftest.cu
  host_compiler=
  for candidate in ${CUDA_HOST_CXX:-g++ /usr/bin/g++ g++-15 g++-14 g++-13 g++-12 g++-11 clang++}; do
    candidate=$(command -v "$candidate") || continue
    AS_IF(["$NVCC" -ccbin "$candidate" -ptx -arch="compute_${CUDA_ARCHS%% *}" conftest.cu -o conftest.ptx >&AS_MESSAGE_LOG_FD 2>&1],
      [host_compiler=$candidate; break])
  done
  rm -f conftest.cu conftest.ptx
  AC_MSG_RESULT([${host_compiler:-none}])
  CUDA_HOST_CXX=$host_compiler
  AS_IF([test -z "$host_compiler"], [
    CUDA_STATUS="$NVCC compiles no kernel with the host compilers here; config.log has its messages, and CUDA_HOST_CXX names another"
    NVCC=])])
AS_IF([test -n "$NVCC"], [
  dnl One PTX serves them all, and newer GPUs too. Contraction would make the GPU's bits differ.
  ptx=compute_${CUDA_ARCHS%% *}
  KERNEL_NVCCFLAGS="-ccbin $CUDA_HOST_CXX -x cu -std=c++20 -fatbin -fmad=false --diag-suppress=177 -Xptxas=-warn-spills -arch=$ptx -code=$ptx"
  for arch in $CUDA_ARCHS; do KERNEL_NVCCFLAGS=$KERNEL_NVCCFLAGS,sm_$arch; done
  dnl The C compiler builds the back end, with the directories that nvcc itself would search.
  "$NVCC" -ccbin "$CUDA_HOST_CXX" --dryrun -x cu /dev/null 2>&1 | tr -d '"' >conftest.out
  CUDA_CPPFLAGS=$(sed -n 's/-I/-isystem /g; s/^.. INCLUDES=//p' conftest.out)
  CUDA_LDFLAGS=$(sed -n 's/^.. LIBRARIES=//p' conftest.out)
  CUDA_LIBDIR=$(dirname "$(dirname "$NVCC")")/lib64
  AS_IF([test "$enable_cuda" = if-gpu && ! nvidia-smi -L >/dev/null 2>&1],
    [CUDA_STATUS="this machine has no GPU"], [CUDA_STATUS= INSTALLED_NVCC=$NVCC])
], [test "$enable_cuda" = yes], [AC_MSG_ERROR([--enable-cuda: $CUDA_STATUS])])
AS_IF([test -n "$CUDA_STATUS"], [AC_MSG_NOTICE([building for the CPU alone: $CUDA_STATUS])])
AC_SUBST([CUDA_STATUS])
AC_SUBST([INSTALLED_NVCC])
AC_SUBST([KERNEL_NVCCFLAGS])
AC_SUBST([CUDA_CPPFLAGS])
AC_SUBST([CUDA_LDFLAGS])
AC_SUBST([CUDA_LIBDIR])
AM_CONDITIONAL([HAVE_CUDA], [test -n "$NVCC"])
AM_CONDITIONAL([INSTALL_CUDA], [test -n "$INSTALLED_NVCC"])

AC_ARG_VAR([PYTHON], [a Python with NumPy, h5py and pytest, for the tests of the command])
AC_PATH_PROG([PYTHON], [python3], [python3], [/usr/bin:$PATH])

dnl The variants are ordered (baseline, AVX2, AVX-512), so their count says which are built.
AC_ARG_WITH([cpu-variants],
  [AS_HELP_STRING([--with-cpu-variants=all|native], [compile every vector variant (the default), or only those that this processor runs])],
  [], [with_cpu_variants=all])
AC_MSG_CHECKING([how many CPU variants to compile])
AS_CASE([$host_cpu:$with_cpu_variants],
  [x86_64:all], [CPU_VARIANT_COUNT=3],
  [x86_64:native], [CPU_VARIANT_COUNT=$((1 + $(grep -m 1 ^flags /proc/cpuinfo | grep -owE 'avx2|avx512_vnni' | wc -l)))],
  [*:all|*:native], [CPU_VARIANT_COUNT=1],
  [AC_MSG_ERROR([--with-cpu-variants=$with_cpu_variants: expected all or native])])
AC_MSG_RESULT([$CPU_VARIANT_COUNT])
AC_SUBST([CPU_VARIANT_COUNT])
AM_CONDITIONAL([HAVE_AVX2], [test "$CPU_VARIANT_COUNT" -ge 2])
AM_CONDITIONAL([HAVE_AVX512], [test "$CPU_VARIANT_COUNT" -ge 3])
AVX2_CFLAGS="-mavx2 -mfma"
AVX512_CFLAGS="$AVX2_CFLAGS -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni -mprefer-vector-width=512"
AC_SUBST([AVX2_CFLAGS])
AC_SUBST([AVX512_CFLAGS])

dnl Selects vectorise only without trapping math; contraction would make the variants differ.
AC_SUBST([NUMERIC_CFLAGS], ["-std=c23 -ffp-contract=off -fno-trapping-math -fno-math-errno"])

dnl Sets the variable $1 to the flags $2 if the compiler takes them, and else to nothing.
m4_define([NZ_FLAGS_IF_TAKEN], [
  AC_MSG_CHECKING([whether $CC takes $2])
  given_cflags=$CFLAGS
  CFLAGS="$CFLAGS -Werror $2"
  AC_COMPILE_IFELSE([AC_LANG_PROGRAM()], [AC_MSG_RESULT([yes]); $1="$2"], [AC_MSG_RESULT([no]); $1=])
  CFLAGS=$given_cflags
  AC_SUBST([$1])])

dnl GCC otherwise turns the kernels' selects into branches, which it then cannot vectorise.
NZ_FLAGS_IF_TAKEN([VECTOR_CFLAGS], [-fno-thread-jumps -funswitch-loops])
dnl It otherwise clears and copies each nz_tensor with "rep", which is a quarter of a small call.
NZ_FLAGS_IF_TAKEN([STRUCT_CFLAGS], [-mstringop-strategy=libcall])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
WARNING_CFLAGS="-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla"
dnl Clang would object to the kernels' "&" of conditions, which is what keeps them free of branches,
dnl and name each loop that it leaves scalar.
for warning in bitwise-instead-of-logical pass-failed; do
  NZ_FLAGS_IF_TAKEN([KNOWN_WARNING], [-W$warning])
  WARNING_CFLAGS="$WARNING_CFLAGS${KNOWN_WARNING:+ -Wno-$warning}"
done
AS_IF([test "$enable_werror" = yes], [WARNING_CFLAGS="$WARNING_CFLAGS -Werror"])
AC_SUBST([WARNING_CFLAGS])

AC_CONFIG_FILES([Makefile numzoo.pc])
AC_OUTPUT
