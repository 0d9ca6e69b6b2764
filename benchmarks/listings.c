/* Preloaded, this writes a byte to $PROC_LISTINGS each time that a process lists /proc. */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

DIR *opendir(const char *path) {
    if (strcmp(path, "/proc") == 0 || strcmp(path, "/proc/") == 0) {
        FILE *log = fopen(getenv("PROC_LISTINGS"), "a");
        fputc('.', log);
        fclose(log);
    }
    return ((DIR * (*)(const char *)) dlsym(RTLD_NEXT, "opendir"))(path);
}
