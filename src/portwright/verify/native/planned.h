// Follows portwright_device.h in a test build, and adds up the copies that the plan asks for. The file that PW_PLANNED
// names gets the bytes to the device, the bytes to the host, and the number of sections.
#ifndef PW_PLANNED_H
#define PW_PLANNED_H

struct pw_plan_tally {
    long long bytes[2], sections;

    void add(int to_host, long long more) { bytes[to_host] += more > 0 ? more : 0, sections++; }
    ~pw_plan_tally()
    {
        if (FILE *file = getenv("PW_PLANNED") ? fopen(getenv("PW_PLANNED"), "a") : nullptr) {
            fprintf(file, "%lld %lld %lld\n", bytes[0], bytes[1], sections);
            fclose(file);
        }
    }
};
static pw_plan_tally pw_planned;

#define PW_TALLY(to_host, start, count) pw_planned.add(to_host, (long long)(count) * (long long)sizeof *(start))
#undef PW_COPY_IN
#undef PW_COPY_OUT
#undef PW_TO_HOST
#undef PW_TO_DEVICE
#define PW_COPY_IN(start, count) PW_TALLY(0, start, count), pw_memory().enter(true, PW_BYTES(start, count))
#define PW_COPY_OUT(start, count) PW_TALLY(1, start, count), pw_memory().leave(true, PW_BYTES(start, count))
#define PW_TO_HOST(start, count) PW_TALLY(1, start, count), pw_memory().update(cudaMemcpyDeviceToHost, PW_BYTES(start, count))
#define PW_TO_DEVICE(start, count) PW_TALLY(0, start, count), pw_memory().update(cudaMemcpyHostToDevice, PW_BYTES(start, count))
#endif
