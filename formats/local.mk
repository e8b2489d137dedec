# A family is formats/NAME.c, its definition formats/reference/NAME.c, and a name here.
modules = numzoo-plugins/affine.so numzoo-plugins/binary.so numzoo-plugins/block_fp.so numzoo-plugins/block_log.so \
	numzoo-plugins/block_minifloat.so numzoo-plugins/codebook.so numzoo-plugins/e8m0.so numzoo-plugins/integer.so \
	numzoo-plugins/log.so numzoo-plugins/minifloat_denorm.so numzoo-plugins/minifloat_ieee.so numzoo-plugins/p3109.so \
	numzoo-plugins/posit.so numzoo-plugins/ternary.so $(codec_modules)
codec_modules = numzoo-plugins/microexponent.so numzoo-plugins/q4_0.so numzoo-plugins/q8_0.so

plugin_api_headers = %D%/numzoo/family.h %D%/numzoo/float_grid.h %D%/numzoo/log_grid.h %D%/numzoo/module.h \
	%D%/numzoo/plugin.h %D%/numzoo/portable.h %D%/numzoo/rounding.h %D%/numzoo/sign_levels.h \
	%D%/numzoo/threshold_table.h %D%/numzoo/two_sum.h
pkginclude_HEADERS += $(plugin_api_headers)

codec_api_headers = %D%/numzoo/codec.h %D%/numzoo/vector.h
pkginclude_HEADERS += $(codec_api_headers)

# The templates that module.h includes: for both back ends, for the CPU, and for the GPU.
templates = %D%/numzoo/detail
element_templates = $(templates)/element.h $(templates)/scaling.h
cpu_templates = $(templates)/cpu_variants.h $(templates)/groups.h $(templates)/loops.h
gpu_templates = $(templates)/calibration.h $(templates)/error_sums.h $(templates)/half.h \
	$(templates)/random_words.h $(templates)/terms.h
gpu_templates += $(templates)/device_pass.h $(templates)/device_scores.h \
	$(templates)/device_vectors.h $(templates)/float_types.h $(templates)/general_kernels.h \
	$(templates)/kernels.h $(templates)/launch_geometry.h $(templates)/array_kernels.h \
	$(templates)/threads.h $(templates)/vector_kernels.h
templatedir = $(pkgincludedir)/detail
codec_templates = $(templates)/codec_geometry.h $(templates)/codec_kernels.h $(templates)/codec_loops.h \
	$(templates)/codec_pass.h $(templates)/lanes.h
template_HEADERS = $(element_templates) $(cpu_templates) $(gpu_templates) $(codec_templates)

# What a family's CPU module depends on, and what its GPU kernels depend on.
plugin_headers = $(plugin_api_headers) $(element_templates) $(cpu_templates)
kernel_headers = $(plugin_api_headers) $(element_templates) $(gpu_templates)
codec_headers = $(codec_api_headers) $(codec_templates)
$(codec_modules) $(codec_modules:.so=.32.fatbin): $(codec_headers)
library_sources += %D%/presets.c %D%/presets.h

# The library looks for this directory next to its own file.
moduledir = $(libdir)/numzoo-plugins
module_DATA = $(modules)
dist_pkgdata_DATA = %D%/template.c %D%/block_template.c
bin_SCRIPTS = installed/numzoo-plugin
noinst_SCRIPTS = numzoo-plugin
EXTRA_DIST += %D%/numzoo-plugin.in $(modules:numzoo-plugins/%.so=formats/%.c)
CLEANFILES += $(modules) numzoo-plugin installed/numzoo-plugin

# It changes only with the settings, so that configuring again for another reason compiles nothing.
compiler-settings: config.status
	$(AM_V_at)echo '$(CC) $(CFLAGS) $(NUMERIC_CFLAGS) $(VECTOR_CFLAGS) $(CPU_VARIANT_COUNT)' \
		'$(INSTALLED_NVCC) $(KERNEL_NVCCFLAGS) $(NVCCFLAGS)' >$@.new && \
	if cmp -s $@.new $@; then rm $@.new; else mv $@.new $@; fi
DISTCLEANFILES = compiler-settings

numzoo-plugins/%.so: %D%/%.c $(plugin_headers) numzoo-plugin
	$(AM_V_GEN)$(MKDIR_P) numzoo-plugins && CC='$(CC)' CFLAGS='$(CFLAGS) $(WARNING_CFLAGS)' \
		NVCC= ./numzoo-plugin build $< -o $@

fill_script = sed -e 's|[@]CC@|$(CC)|' -e 's|[@]NUMERIC_CFLAGS@|$(NUMERIC_CFLAGS) $(VECTOR_CFLAGS)|' \
	-e 's|[@]AVX2_CFLAGS@|$(AVX2_CFLAGS)|' -e 's|[@]AVX512_CFLAGS@|$(AVX512_CFLAGS)|' \
	-e 's|[@]CPU_VARIANT_COUNT@|$(CPU_VARIANT_COUNT)|' \
	-e 's|[@]NVCC@|$(INSTALLED_NVCC)|' -e 's|[@]KERNEL_NVCCFLAGS@|$(KERNEL_NVCCFLAGS)|' \
	-e "s|[@]include_path@|$$include|" -e "s|[@]template_path@|$$template|" \
	-e "s|[@]random123_path@|$$random123|" $< >$@ && chmod +x $@

numzoo-plugin: %D%/numzoo-plugin.in compiler-settings
	$(AM_V_GEN)include='$(srcdir)/%D%' random123=%D% template='$(srcdir)/%D%/template.c' && $(fill_script)

installed/numzoo-plugin: %D%/numzoo-plugin.in Makefile
	$(AM_V_GEN)$(MKDIR_P) installed && \
	include=$$(realpath -ms --relative-to='$(bindir)' '$(includedir)') && \
	template=$$(realpath -ms --relative-to='$(bindir)' '$(pkgdatadir)/template.c') && \
	random123=$$include && $(fill_script)

include %D%/reference/local.mk
