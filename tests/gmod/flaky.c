/* Preloaded into mapledger: two of every three renames and deletions in the spool fail, as of a file in use.
 * Each kind of failure leaves a file in the working directory, to show that it happened. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static int fails(const char *path, int *calls, const char *mark) {
    if (!strstr(path, "data/mapledger/") || ++*calls % 3 == 0) return 0;
    close(open(mark, O_CREAT | O_WRONLY, 0666));
    errno = EACCES;
    return 1;
}

int rename(const char *from, const char *to) {
    static int calls;
    if (fails(to, &calls, "failed-rename")) return -1;
    return ((int (*)(const char *, const char *))dlsym(RTLD_NEXT, "rename"))(from, to);
}

int unlink(const char *path) {
    static int calls;
    if (fails(path, &calls, "failed-unlink")) return -1;
    return ((int (*)(const char *))dlsym(RTLD_NEXT, "unlink"))(path);
}
