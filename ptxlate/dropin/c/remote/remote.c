// Each call has a socket to itself, so that no thread waits for another's. The process ends when the socket
// that it was started with closes, as it does however the program ends.
#include "remote.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

// It forks at once: a program that waits for its children must not find this among them.
static char bootstrap[] =
    "import os, sys; os.fork() and os._exit(0);"
    "sys.path[:] = os.environ['PTXLATE_PYTHON_PATH'].split(':');"
    "__import__(sys.argv[1], fromlist=['main']).main()";
enum { LIFELINE_FILE = 3 };

typedef struct {
    char function[64];
    uint64_t count, words[31];
} Request;

typedef struct Line {
    int socket;
    bool busy;
    unsigned process;  // which one it leads to, counting from 1
    struct Line *next;
} Line;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int lifeline = -1;
static unsigned processes;
static Line *lines;

static bool send_all(int socket, const void *data, size_t size, int file) {
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof file)] = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)data, size}, .msg_iovlen = 1};
    if (file >= 0) {
        message.msg_control = control;
        message.msg_controllen = sizeof control;
        *CMSG_FIRSTHDR(&message) = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(sizeof file), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(CMSG_FIRSTHDR(&message)), &file, sizeof file);
    }
    return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)) == (ssize_t)size;
}

static bool receive_all(int socket, void *data, size_t size) {
    for (ssize_t got; size; size -= got, data = (char *)data + got)
        if ((got = TEMP_FAILURE_RETRY(read(socket, data, size))) <= 0) return false;
    return true;
}

// The program's environment, but for what it set up for its own libraries and its own Python.
static char **server_environment(void) {
    size_t count = 0, kept = 0;
    while (environ[count]) count++;
    char **result = calloc(count + 1, sizeof *result);
    for (char **entry = environ; result && *entry; entry++)
        if (strncmp(*entry, "LD_AUDIT=", 9) && strncmp(*entry, "LD_PRELOAD=", 11) &&
            strncmp(*entry, "PYTHON", 6))
            result[kept++] = *entry;
    return result;
}

static int spawn(char *python, int socket) {
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, socket, LIFELINE_FILE);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    // A session of its own, since a program may go on after Ctrl-C.
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
    char *command[] = {python, "-I", "-S", "-c", bootstrap, (char *)server.module, NULL};
    char **environment = server_environment();
    pid_t child;
    int error = posix_spawn(&child, python, &files, &attributes, command, environment);
    if (!error) TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    free(environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return error;
}

static void start(void) {
    if (lifeline >= 0 || (processes && !server.stateless)) return;
    processes++;
    char *python = getenv("PTXLATE_PYTHON");
    int memory = open("/proc/self/mem", O_RDWR | O_CLOEXEC), ends[2], error;
    if (!python) {
        fprintf(stderr, "ptxlate: PTXLATE_PYTHON is not set; start the program with `ptxlate exec`\n");
    } else if (memory < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)) {
        fprintf(stderr, "ptxlate: cannot give %s the program's memory: %m\n", server.title);
    } else {
        send_all(lifeline = ends[0], "m", 1, memory);
        if ((error = spawn(python, ends[1])))
            fprintf(stderr, "ptxlate: cannot run %s for %s: %s\n", python, server.title, strerror(error));
        close(ends[1]);
    }
    if (memory >= 0) close(memory);
}

static Line *take_line(void) {
    pthread_mutex_lock(&lock);
    start();
    Line *line = lines;
    while (line && (line->busy || line->process != processes)) line = line->next;
    int ends[2];
    if (!line && lifeline >= 0 && !socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)) {
        send_all(lifeline, "l", 1, ends[1]);  // if that fails, so does the call
        close(ends[1]);
        if ((line = malloc(sizeof *line))) *line = (Line){ends[0], false, processes, lines}, lines = line;
    }
    if (line) line->busy = true;
    pthread_mutex_unlock(&lock);
    return line;
}

static void return_line(Line *line, bool broken) {
    pthread_mutex_lock(&lock);
    line->busy = broken;
    if (broken && line->process == processes && lifeline >= 0) {
        fprintf(stderr, "ptxlate: the process of %s has ended\n", server.title);
        close(lifeline);
        lifeline = -1;
    }
    pthread_mutex_unlock(&lock);
}

static bool exchange(const Request *request, int file, int *status, Blob *reply) {
    Line *line = take_line();
    if (!line) return false;
    struct {
        int64_t status;
        uint64_t size;
    } head = {0};
    bool whole = send_all(line->socket, request, sizeof *request, file) &&
                 receive_all(line->socket, &head, sizeof head);
    char *data = whole ? calloc(head.size + 1, 1) : NULL;
    whole = data && receive_all(line->socket, data, head.size);
    return_line(line, !whole);
    if (whole) *status = head.status;
    if (whole && reply) *reply = (Blob){data, head.size};
    else free(data);
    return whole;
}

int remote_call(const char *function, const uint64_t *words, size_t count, int file, Blob *reply) {
    Request request = {.count = count};
    strncpy(request.function, function, sizeof request.function - 1);
    if (count) memcpy(request.words, words, count * sizeof *words);
    int status = REMOTE_LOST;
    if (reply) *reply = (Blob){0};
    if (!exchange(&request, file, &status, reply) && server.stateless)
        exchange(&request, file, &status, reply);
    return status;
}

void remote_start(void) {
    pthread_mutex_lock(&lock);
    start();
    pthread_mutex_unlock(&lock);
}

// A forked child must neither talk over its parent nor keep the process alive.
static void after_fork(void) {
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    for (Line *line = lines; line; line = line->next) {
        if (line->socket >= 0) close(line->socket);
        *line = (Line){-1, true, 0, line->next};
    }
    if (lifeline >= 0) close(lifeline);
    lifeline = -1;
}

__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(NULL, NULL, after_fork); }
