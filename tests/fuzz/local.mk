# `make fuzz` needs Clang. It instruments only the parsers, and takes the rest from the plain build.
FUZZ_CC = clang-22
FUZZ_SECONDS = 3
FUZZ_TARGETS =
fuzz_flags = -O1 -g1 -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all
fuzzed_sources = %D%/fuzz.c formats/mase.c $(filter %.c,$(filter sim/base/% sim/format/% sim/tensor/% \
	sim/plan/accumulator/% sim/workload/equation.c %_shape.c %/shapes.c \
	$(experiment_sources),$(library_sources)))

fuzzing/%.o: %.c libinternal.la
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
	$(FUZZ_CC) $(AM_CPPFLAGS) $(CPPFLAGS) $(NUMERIC_CFLAGS) $(fuzz_flags) -c $< -o $@

fuzzing/fuzzer: $(fuzzed_sources:%.c=fuzzing/%.o)
	$(AM_V_GEN)$(FUZZ_CC) $(fuzz_flags) -fsanitize=fuzzer $^ .libs/libinternal.a $(DEPS_LIBS) \
		`$(CC) -print-file-name=libgomp.so` -lm -o $@

fuzz: fuzzing/fuzzer $(modules)
	cd fuzzing && PYTHON='$(PYTHON)' '$(abs_top_srcdir)/%D%/run.sh' $(FUZZ_SECONDS) $(FUZZ_TARGETS)

# Instruments the families' checks of their parameters too. The fuzzer finds these modules first.
fuzz-plugins: $(modules:%=fuzzing/%)

fuzzing/numzoo-plugins/%.so: formats/%.c $(plugin_headers) numzoo-plugin
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
	CC='$(FUZZ_CC)' CFLAGS='$(fuzz_flags) -O0 -w' ./numzoo-plugin build $< -o $@

clean-local: clean-fuzzing
clean-fuzzing:
	rm -rf fuzzing

.PHONY: clean-fuzzing fuzz fuzz-plugins
EXTRA_DIST += %D%/fuzz.c %D%/run.sh %D%/seeds.py
