# pip builds the package, so these files are only carried in the tarball.
python_patterns = python/*.py python/*.sh python/binding/*.[ch] \
	python/numzoo/py.typed python/numzoo/*.py python/numzoo/*.pyi \
	python/numzoo/plot/*.py python/numzoo/torch/*.py notebooks/*.ipynb notebooks/*.py notebooks/*.yaml \
	tests/python/*.py tests/python/*.sh tests/python/*.txt
EXTRA_DIST += pyproject.toml $(wildcard $(python_patterns:%=$(srcdir)/%))
