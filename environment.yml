# What building numzoo needs on a machine without root. `configure` downloads Random123.
name: numzoo
channels: [conda-forge, nodefaults]
dependencies:
  - gcc>=16
  - autoconf
  - automake
  - curl
  - libtool
  - make
  - pkg-config
  - gsl
  - hdf5=*=nompi*
  - jansson
  - libopenblas=*=openmp*
  - openblas
  - libzip
  - mpfr
  - xxhash
  - xz
  - yaml
  - zlib
  - openmpi
