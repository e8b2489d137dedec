command_sources = %D%/arguments.c %D%/cli.h %D%/format_commands.c %D%/launch.c %D%/main.c \
	%D%/progress.c %D%/report_command.c %D%/result_commands.c %D%/tensor_commands.c

# The installed command finds the library relative to itself, so an installation can be moved.
relative_rpath = -Wl,-rpath,'$$ORIGIN'/"`realpath -sm --relative-to='$(bindir)' '$(libdir)'`"
bin_PROGRAMS += %D%/numzoo
%C%_numzoo_SOURCES = $(command_sources) %D%/communicator_serial.c
%C%_numzoo_LDADD = libnumzoo.la
%C%_numzoo_LDFLAGS = $(relative_rpath)

# The same for use in the build tree: a real executable, where libtool would put a shell script.
noinst_PROGRAMS = numzoo
numzoo_SOURCES = $(%C%_numzoo_SOURCES)
numzoo_LDADD = libnumzoo.la
numzoo_LDFLAGS = -no-install

# Under a launcher, numzoo executes this MPI variant, so nothing else depends on MPI.
if HAVE_MPI
noinst_LTLIBRARIES += libteam.la
libteam_la_SOURCES = %D%/communicator_mpi.c
libteam_la_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CFLAGS)
libteam_la_LIBADD = $(MPI_LIBS)

bin_PROGRAMS += %D%/numzoo-mpi
%C%_numzoo_mpi_SOURCES = $(command_sources)
%C%_numzoo_mpi_LDADD = libteam.la libnumzoo.la
%C%_numzoo_mpi_LDFLAGS = $(relative_rpath)

noinst_PROGRAMS += numzoo-mpi
numzoo_mpi_SOURCES = $(command_sources)
numzoo_mpi_LDADD = libteam.la libnumzoo.la
numzoo_mpi_LDFLAGS = -no-install
endif
