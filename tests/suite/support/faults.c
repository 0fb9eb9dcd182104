/* Preloaded into mapledger: at its Nth change to a file, it is killed or the disk fails.
 * FAULT_AT is N. FAULT is "kill", "interrupt", "once" for one failed change, or "full" or "readonly" from then on.
 * If FIRST_FAULT_AT is set, that change fails once, and N counts from it. Reaching N creates the file FAULT_MARK. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static int changes;

static int fails(int needs_space) {
    const char *fault = getenv("FAULT");
    int change = __atomic_add_fetch(&changes, 1, __ATOMIC_SEQ_CST);
    int first = getenv("FIRST_FAULT_AT") ? atoi(getenv("FIRST_FAULT_AT")) : 0;
    int at = first + atoi(getenv("FAULT_AT"));
    if (change == first) return errno = EIO, 1;
    if (change < at) return 0;
    close(open(getenv("FAULT_MARK"), O_CREAT | O_WRONLY, 0666));
    if (*fault == 'k') raise(SIGKILL);
    if (*fault == 'i') signal(SIGINT, SIG_DFL), raise(SIGINT);
    if (*fault == 'o') return errno = EIO, change == at;
    errno = *fault == 'f' ? ENOSPC : EROFS;
    return needs_space || *fault == 'r';
}

#define WRAP(type, name, parameters, arguments, failing) \
    type name parameters { return (failing) ? -1 : ((type(*) parameters)dlsym(RTLD_NEXT, #name))arguments; }

WRAP(ssize_t, write, (int fd, const void *bytes, size_t size), (fd, bytes, size), fd > 2 && fails(1))
WRAP(ssize_t, pwrite, (int fd, const void *bytes, size_t size, off_t at), (fd, bytes, size, at), fails(1))
WRAP(ssize_t, pwrite64, (int fd, const void *bytes, size_t size, off64_t at), (fd, bytes, size, at), fails(1))
WRAP(int, mkdir, (const char *path, mode_t mode), (path, mode), fails(1))
WRAP(int, linkat, (int in, const char *from, int into, const char *to, int flags), (in, from, into, to, flags), fails(1))
WRAP(int, ftruncate64, (int fd, off64_t size), (fd, size), fails(0))
WRAP(int, rename, (const char *from, const char *to), (from, to), fails(0))
WRAP(int, unlink, (const char *path), (path), fails(0))
WRAP(int, unlinkat, (int folder, const char *path, int flags), (folder, path, flags), fails(0))

/* A process that dies leaves the page cache as it is, so really syncing would only slow the test. */
int fsync(int fd) { return fails(0) ? -1 : 0; }
int fdatasync(int fd) { return fsync(fd); }
