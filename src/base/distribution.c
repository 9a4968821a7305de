#include "base/distribution.h"

#include "base/duration.h"
#include "base/random.h"
#include "base/schema.h"

#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

/* The standard normal distribution's 99th percentile. */
#define Z_99 2.3263478740408408
#define BUCKET_COUNT_MAX INT64_C(1000000000000000)

enum { BUCKETS_MAX = 500 };

typedef struct {
    int64_t upper_bound;
    double count, cumulative_count;
} bucket;

typedef struct bucket_list {
    atomic_uint references;
    size_t length;
    bucket sorted[];
} bucket_list;

typedef struct {
    int shape; /* counted from EXPONENTIAL */
    int64_t mean, p50, p99;
    json_t *buckets;
} written_form;

static const char *shape_name(int value)
{
    static const char *const names[] = {"exponential", "lognormal", "histogram", NULL};
    return names[value];
}

#define WRITTEN(member) offsetof(written_form, member)
const field distribution_schema[] = {
    {"distribution", FIELD_CHOICE, WRITTEN(shape), .choice = shape_name, .required = true,
     .help = "The shape to draw from"},
    {"mean", FIELD_DURATION, WRITTEN(mean), .min = 1000, .max = DURATION_MAX,
     .help = "The mean of an exponential distribution"},
    {"p50", FIELD_DURATION, WRITTEN(p50), .min = 1000, .max = DURATION_MAX,
     .help = "The median of a lognormal distribution"},
    {"p99", FIELD_DURATION, WRITTEN(p99), .min = 1000, .max = DURATION_MAX,
     .help = "The 99th percentile of a lognormal distribution"},
    {"buckets", FIELD_JSON, WRITTEN(buckets), .definition = "buckets",
     .help = "A histogram: each bucket's upper bound, and the count of that bucket alone"},
    {0},
};

static int compare_buckets(const void *left, const void *right)
{
    int64_t a = ((const bucket *)left)->upper_bound;
    int64_t b = ((const bucket *)right)->upper_bound;
    return (a > b) - (a < b);
}

static bool read_bucket(const char *bound, json_t *count, bucket *read, const key_path *at,
                        input_error *error)
{
    static const field bound_field = {"", FIELD_DURATION, offsetof(bucket, upper_bound),
                                      .max = DURATION_MAX};
    static const field count_field = {"", FIELD_NUMBER, offsetof(bucket, count),
                                      .max = BUCKET_COUNT_MAX};
    return schema_read_text(&bound_field, bound, read, at, error) &&
           schema_read_value(&count_field, count, read, AT_KEY(at, bound), error);
}

/* Sorts the buckets, and works out the running totals and the mean. */
static bool total_buckets(distribution *time, const key_path *at, input_error *error)
{
    bucket_list *list = time->buckets;
    qsort(list->sorted, list->length, sizeof(bucket), compare_buckets);
    double total = 0;
    double weighted = 0;
    for (size_t i = 0; i < list->length; i++) {
        bucket *next = &list->sorted[i];
        int64_t lower_bound = i > 0 ? next[-1].upper_bound : 0;
        if (i > 0 && lower_bound == next->upper_bound)
            return input_fail(error, at, "the bound %s is given twice; keep one",
                              duration_format(lower_bound).text);
        next->cumulative_count = total += next->count;
        weighted += next->count * (double)(lower_bound + next->upper_bound) / 2;
    }
    if (total == 0)
        return input_fail(error, at, "needs a count above 0, as in {10ms: 700, 50ms: 250}");
    time->scale = llround(weighted / total);
    return true;
}

static bool read_buckets(json_t *object, distribution *time, const key_path *at, input_error *error)
{
    size_t length = json_object_size(object);
    if (!schema_expect_map(object, at, error))
        return false;
    if (length > BUCKETS_MAX)
        return input_fail(error, at, "has %zu buckets; allowed: at most %d", length, BUCKETS_MAX);
    bucket_list *list = time->buckets = calloc(1, sizeof *list + length * sizeof(bucket));
    if (!list)
        return input_out_of_memory(error);
    list->references = 1;

    const char *bound;
    json_t *count;
    json_object_foreach (object, bound, count) {
        if (!read_bucket(bound, count, &list->sorted[list->length++], at, error))
            return false;
    }
    return total_buckets(time, at, error);
}

bool distribution_read(json_t *object, distribution *time, const key_path *at, input_error *error)
{
    written_form given = {0};
    if (!schema_read(distribution_schema, object, &given, at, error))
        return false;
    time->shape = EXPONENTIAL + given.shape;
    if (time->shape == EXPONENTIAL) {
        time->scale = given.mean;
        return (given.mean && !given.p50 && !given.p99 && !given.buckets) ||
               input_fail(error, at, "an exponential distribution takes a mean and nothing else");
    }
    if (time->shape == HISTOGRAM) {
        if (!given.buckets || given.mean || given.p50 || given.p99)
            return input_fail(error, at, "a histogram takes buckets and nothing else");
        return read_buckets(given.buckets, time, AT_KEY(at, "buckets"), error);
    }
    if (given.mean || given.buckets || !given.p50 || given.p99 < given.p50)
        return input_fail(error, at,
                          "a lognormal distribution takes p50, and a p99 no smaller, but no mean");
    time->scale = given.p50;
    time->sigma = log((double)given.p99 / (double)given.p50) / Z_99;
    return true;
}

static json_t *write_buckets(const bucket_list *list)
{
    json_t *object = json_object();
    for (size_t i = 0; i < list->length; i++)
        json_object_set_new(object, duration_format(list->sorted[i].upper_bound).text,
                            json_plain_number(list->sorted[i].count));
    return object;
}

json_t *distribution_write(const distribution *time)
{
    duration_text scale = duration_format(time->scale);
    if (time->shape == FIXED)
        return json_string(scale.text);
    const char *shape = shape_name((int)time->shape - EXPONENTIAL);
    if (time->shape == EXPONENTIAL)
        return json_pack("{ss ss}", "distribution", shape, "mean", scale.text);
    if (time->shape == HISTOGRAM)
        return json_pack("{ss so}", "distribution", shape, "buckets", write_buckets(time->buckets));
    duration_text p99 = duration_format(llround((double)time->scale * exp(time->sigma * Z_99)));
    return json_pack("{ss ss ss}", "distribution", shape, "p50", scale.text, "p99", p99.text);
}

distribution distribution_copy(const distribution *time)
{
    if (time->buckets)
        time->buckets->references++;
    return *time;
}

void distribution_release(distribution *time)
{
    if (time->buckets && --time->buckets->references == 0)
        free(time->buckets);
    *time = (distribution){0};
}

/* Times are spread evenly within a bucket, as Prometheus's histogram_quantile assumes. */
static int64_t draw_from_buckets(const bucket_list *list, double uniform)
{
    double rank = uniform * list->sorted[list->length - 1].cumulative_count;
    size_t first = 0;
    for (size_t last = list->length - 1; first < last;) {
        size_t middle = (first + last) / 2;
        if (list->sorted[middle].cumulative_count < rank)
            first = middle + 1;
        else
            last = middle;
    }
    const bucket *found = &list->sorted[first];
    int64_t width = found->upper_bound - (first > 0 ? found[-1].upper_bound : 0);
    return found->upper_bound -
           llround((double)width * fmin((found->cumulative_count - rank) / found->count, 1));
}

int64_t distribution_draw(const distribution *time, uint64_t *random)
{
    if (time->shape == FIXED)
        return time->scale;
    if (time->shape == HISTOGRAM)
        return draw_from_buckets(time->buckets, random_uniform(random));
    double factor = -log(random_uniform(random));
    if (time->shape == LOGNORMAL) {
        /* Box and Muller's transform. */
        double normal = sqrt(2 * factor) * cos(2 * M_PI * random_uniform(random));
        factor = exp(time->sigma * normal);
    }
    return llround(fmin((double)time->scale * factor, DURATION_MAX));
}

double distribution_mean(const distribution *time)
{
    return (double)time->scale * exp(time->sigma * time->sigma / 2);
}
