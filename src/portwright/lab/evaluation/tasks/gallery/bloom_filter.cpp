// Screens sequencing reads against a genome: its k-mers go into a Bloom filter, and each read counts its hits.
// Usage: bloom_filter [genome length] [reads]
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

constexpr int k = 21, hashes = 4, read_length = 100;

uint64_t mix(uint64_t x)
{
    x = (x ^ (x >> 33)) * 0xff51afd7ed558ccdULL;
    x = (x ^ (x >> 33)) * 0xc4ceb9fe1a85ec53ULL;
    return x ^ (x >> 33);
}

// Two bits for each base.
uint64_t pack(const uint8_t* bases)
{
    uint64_t kmer = 0;
    for (int i = 0; i < k; ++i)
        kmer = kmer << 2 | bases[i];
    return kmer;
}

class BloomFilter {
public:
    explicit BloomFilter(uint64_t bits) : bits_(bits), words_((bits + 63) / 64) {}

    void insert(uint64_t key)
    {
        for (int h = 0; h < hashes; ++h) {
            const uint64_t bit = mix(key * hashes + h) % bits_;
            words_[bit / 64] |= uint64_t(1) << bit % 64;
        }
    }

    bool contains(uint64_t key) const
    {
        for (int h = 0; h < hashes; ++h) {
            const uint64_t bit = mix(key * hashes + h) % bits_;
            if (!(words_[bit / 64] >> bit % 64 & 1))
                return false;
        }
        return true;
    }

private:
    uint64_t bits_;
    std::vector<uint64_t> words_;
};

int main(int argc, char** argv)
{
    const long length = argc > 1 ? std::atol(argv[1]) : 2000000;
    const long reads = argc > 2 ? std::atol(argv[2]) : 200000;
    const int bits_per_kmer = 12, per_read = read_length - k + 1;

    // Even reads come from the genome, and odd ones are contaminants.
    std::vector<uint8_t> genome(length), bases(reads * read_length);
    for (long i = 0; i < length; ++i)
        genome[i] = mix(i + 1) & 3;
    for (long r = 0; r < reads; ++r) {
        const long start = mix(~r) % (length - read_length);
        for (int i = 0; i < read_length; ++i)
            bases[r * read_length + i] = r % 2 ? mix(length + r * read_length + i) & 3 : genome[start + i];
    }

    BloomFilter filter(bits_per_kmer * length);
    for (long i = 0; i + k <= length; ++i)
        filter.insert(pack(&genome[i]));

    std::vector<int> hits(reads);
    for (long r = 0; r < reads; ++r)
        for (int i = 0; i < per_read; ++i)
            if (filter.contains(pack(&bases[r * read_length + i])))
                ++hits[r];

    long true_hits = 0, false_hits = 0;
    for (long r = 0; r < reads; ++r) {
        if (r % 2)
            false_hits += hits[r];
        else
            true_hits += hits[r];
    }
    const double rate = double(false_hits) / (reads / 2 * per_read);
    const double theory = std::pow(1.0 - std::exp(-double(hashes) / bits_per_kmer), hashes);
    std::printf("true hits %ld\nfalse hits %ld\nfalse positive rate %.17g\n", true_hits, false_hits, rate);
    const bool ok = true_hits == (reads + 1) / 2 * per_read && std::abs(rate / theory - 1.0) < 0.25;
    std::puts(ok ? "PASS" : "FAIL");
    return !ok;
}
