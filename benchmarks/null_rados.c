/* Stands in for librados.so.2, with a cluster that does nothing: every operation succeeds at once.
 * As in librados, one thread of the library's own runs all callbacks. */
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct completion {
    void (*callback)(struct completion *, void *);
    void *argument;
    int result;
    struct completion *next;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t queued = PTHREAD_COND_INITIALIZER;
static struct completion *first, **last = &first;

static void *call_back(void *unused) {
    for (;;) {
        pthread_mutex_lock(&lock);
        while (!first)
            pthread_cond_wait(&queued, &lock);
        struct completion *done = first;
        if (!(first = done->next))
            last = &first;
        pthread_mutex_unlock(&lock);
        done->callback(done, done->argument);
    }
}

static int finish(struct completion *done, int result) {
    done->result = result;
    pthread_mutex_lock(&lock);
    *last = done;
    last = &done->next;
    pthread_mutex_unlock(&lock);
    pthread_cond_signal(&queued);
    return 0;
}

int rados_connect(void *cluster) {
    pthread_t thread;
    return -pthread_create(&thread, NULL, call_back, NULL);
}

int rados_conf_get(void *cluster, const char *name, char *value, size_t length) {
    if (!strcmp(name, "objecter_inflight_ops"))
        strncpy(value, "1024", length);
    else if (!strcmp(name, "objecter_inflight_op_bytes"))
        strncpy(value, "104857600", length);
    else
        return -ENOENT;
    return 0;
}

int rados_aio_create_completion2(void *argument, void *callback, struct completion **made) {
    *made = malloc(sizeof **made);
    **made = (struct completion){.callback = callback, .argument = argument};
    return 0;
}

int rados_aio_get_return_value(struct completion *done) { return done->result; }

void rados_aio_release(struct completion *done) { free(done); }

int rados_aio_write_full(void *pool, const char *name, struct completion *done, const char *data, size_t length) {
    return finish(done, 0);
}

void rados_read_op_read(void *request, size_t offset, size_t length, char *data, size_t *read, int *result) {
    *read = length;
    *result = 0;
}

int rados_aio_read_op_operate(void *request, void *pool, struct completion *done, const char *name, int flags) {
    return finish(done, 0);
}

#define NOTHING(name) long name() { return 0; }
NOTHING(rados_create)
NOTHING(rados_conf_read_file)
NOTHING(rados_conf_set)
NOTHING(rados_wait_for_latest_osdmap)
NOTHING(rados_shutdown)
NOTHING(rados_ioctx_create)
NOTHING(rados_ioctx_set_namespace)
NOTHING(rados_ioctx_destroy)
NOTHING(rados_aio_cancel)
NOTHING(rados_create_read_op)
NOTHING(rados_read_op_set_flags)
NOTHING(rados_release_read_op)

/* They are looked up, but 4 KiB writes do not use them. */
#define UNUSED(name) void name() { abort(); }
UNUSED(rados_create_write_op)
UNUSED(rados_write_op_set_alloc_hint2)
UNUSED(rados_write_op_write_full)
UNUSED(rados_aio_write_op_operate)
UNUSED(rados_release_write_op)
