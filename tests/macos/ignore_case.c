/* Preloaded, this makes the file system ignore the case of ASCII names and keep their spelling, as macOS's does. */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))
#define AT(folder, path) respell(folder, path, (char[PATH_MAX]){0})
#define PATH(path) AT(AT_FDCWD, path)

static int exists(int folder, const char *path)
{
    struct stat status;
    return !REAL(fstatat)(folder, path, &status, AT_SYMLINK_NOFOLLOW);
}

/* Replace `name`, the end of `path`, with the name in its folder that differs only in case. Return 0 if there is none. */
static int respell_last(int folder, char *path, char *name)
{
    char parent[PATH_MAX];
    snprintf(parent, PATH_MAX, "%.*s.", (int)(name - path), path);
    DIR *listing = fdopendir(REAL(openat)(folder, parent, O_RDONLY | O_DIRECTORY));
    if (!listing)
        return 0;
    struct dirent *entry = readdir(listing);
    while (entry && strcasecmp(entry->d_name, name))
        entry = readdir(listing);
    if (entry)
        strcpy(name, entry->d_name);
    closedir(listing);
    return entry != NULL;
}

static const char *respell(int folder, const char *path, char *result)
{
    int old_errno = errno;
    if (!path || strlen(path) >= PATH_MAX || exists(folder, path))
        return path;
    strcpy(result, path);
    for (char *name = result + strspn(result, "/"); *name; name += strspn(name, "/")) {
        char *end = strchrnul(name, '/');
        char separator = *end;
        *end = 0;
        int found = exists(folder, result) || respell_last(folder, result, name);
        *end = separator;
        if (!found)
            break;
        name = end;
    }
    errno = old_errno;
    return result;
}

#define WRAP(type, function, parameters, ...) \
    type function parameters { return REAL(function)(__VA_ARGS__); }
#define WRAP_OPEN(function, parameters, ...)            \
    int function parameters                             \
    {                                                   \
        va_list rest;                                   \
        va_start(rest, flags);                          \
        int mode = va_arg(rest, int);                   \
        va_end(rest);                                   \
        return REAL(function)(__VA_ARGS__, flags, mode); \
    }

WRAP_OPEN(open, (const char *path, int flags, ...), PATH(path))
WRAP_OPEN(open64, (const char *path, int flags, ...), PATH(path))
WRAP_OPEN(openat, (int at, const char *path, int flags, ...), at, AT(at, path))
WRAP_OPEN(openat64, (int at, const char *path, int flags, ...), at, AT(at, path))
WRAP(int, stat, (const char *path, struct stat *out), PATH(path), out)
WRAP(int, stat64, (const char *path, struct stat64 *out), PATH(path), out)
WRAP(int, lstat, (const char *path, struct stat *out), PATH(path), out)
WRAP(int, lstat64, (const char *path, struct stat64 *out), PATH(path), out)
WRAP(int, fstatat64, (int at, const char *path, struct stat64 *out, int flags), at, AT(at, path), out, flags)
WRAP(int, access, (const char *path, int mode), PATH(path), mode)
WRAP(DIR *, opendir, (const char *path), PATH(path))
WRAP(int, mkdir, (const char *path, mode_t mode), PATH(path), mode)
WRAP(int, rmdir, (const char *path), PATH(path))
WRAP(int, unlink, (const char *path), PATH(path))
WRAP(int, link, (const char *old, const char *new), PATH(old), PATH(new))
WRAP(int, rename, (const char *old, const char *new), PATH(old), PATH(new))
