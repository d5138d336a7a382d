CFLAGS ?= -std=c11 -O2 -g -Wall -Wextra
SCRUTINEER ?= scrutineer

libPLUGIN_NAME.so: plugin.c scrutineer.h
	$(CC) $(CFLAGS) -shared -fPIC plugin.c -o $@ -lm

.PHONY: check
check: libPLUGIN_NAME.so
	$(SCRUTINEER) check $<
