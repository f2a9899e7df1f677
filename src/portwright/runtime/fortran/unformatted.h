// Unformatted transfer. A sequential record lies between two 4-byte lengths, as gfortran writes it; a longer one than
// they can hold is split, with a negative length at each end where it continues.
#pragma once

#include "io_transfer.h"

#ifndef PW_MAX_SUBRECORD_LENGTH
#define PW_MAX_SUBRECORD_LENGTH 2147483639
#endif

namespace pw {
namespace io {

class Unformatted : public Transfer {
public:
    static constexpr bool takes_blocks = true;

protected:
    Unformatted(int unit, bool writes) : Transfer(unit, writes, false) {}

    bool has_markers() const { return unit_->access == Access::sequential; }

    void to_file_order(char* bytes, ptrdiff_t count) const {
        for (ptrdiff_t i = 0; unit_->swaps_bytes && i < count / 2; ++i) {
            char byte = bytes[i];
            bytes[i] = bytes[count - 1 - i];
            bytes[count - 1 - i] = byte;
        }
    }

    // Adjacent items that need no conversion move as a few long strings.
    template <class Method> bool in_pieces(const Item& first, Index count, Method transfer) {
        if (!ready() || unit_->swaps_bytes || first.kind == 10) return false;
        Index total = count * first.bytes * (first.type == Type::complex ? 2 : 1), piece = 1 << 20;
        for (Index at = 0; at < total && ok(); at += piece)
            transfer(Item{Type::character, 1, total - at < piece ? total - at : piece, first.data + at});
        return true;
    }
};

class UnformattedOutput : public Unformatted {
public:
    explicit UnformattedOutput(int unit) : Unformatted(unit, true) {}

protected:
    void transfer(const Item& item) {
        if (item.type == Type::complex) {
            transfer(item.part(0));
            return transfer(item.part(1));
        }
        if (!ready()) return;
        transferred_ += item.bytes;
        if (has_record_ && transferred_ > unit_->record_length)
            return void(fail(record_overflow, "Write exceeds length of DIRECT access record"));
        pending_.add(text(item.data, item.bytes));
        char* added = pending_.data + pending_.size - item.bytes;
        if (item.kind == 10) memset(added + 10, 0, size_t(item.bytes - 10));
        if (item.type != Type::character) to_file_order(added, item.bytes);
        if (pending_.size > 1 << 20) drain(false);
    }

    bool transfer_block(const Item& first, Index count) {
        return in_pieces(first, count, [&](const Item& piece) { transfer(piece); });
    }

    PW_IO_ROUTINE void finish() {
        ready();
        if (positioned_ && has_record_)
            pending_.add('\0', unit_->record_length - pending_.size - in_part_), ++unit_->next_record;
        if (positioned_) drain(true);
        conclude_transfer();
    }

private:
    PW_IO_ROUTINE void put(const void* bytes, long long count) {
        if (count && fwrite(bytes, size_t(count), 1, unit_->file) != 1) fail_from_system();
    }
    PW_IO_ROUTINE void put_marker(long long length) {
        int marker = int(length);
        to_file_order(reinterpret_cast<char*>(&marker), 4);
        put(&marker, 4);
    }

    // A record that leaves in one piece needs no seek, so it can go to a pipe.
    PW_IO_ROUTINE void drain(bool last) {
        for (ptrdiff_t done = 0;;) {
            long long left = pending_.size - done, room = has_markers() ? PW_MAX_SUBRECORD_LENGTH - in_part_ : left;
            long long count = left < room ? left : room;
            bool continues = count < left, fresh = in_part_ == 0, closes = continues || last;
            if (has_markers() && fresh) put_marker(continues ? -count : count);
            put(pending_.data + done, count);
            done += count;
            in_part_ += count;
            if (has_markers() && closes) {
                if (!fresh) {
                    fseeko(unit_->file, -in_part_ - 4, SEEK_CUR);
                    put_marker(continues ? -in_part_ : in_part_);
                    fseeko(unit_->file, in_part_, SEEK_CUR);
                }
                put_marker(continued_ ? -in_part_ : in_part_);
                continued_ = true;
                in_part_ = 0;
            }
            if (!continues) break;
        }
        pending_.size = 0;
    }

    Buffer pending_;
    long long transferred_ = 0, in_part_ = 0;
    bool continued_ = false;
};

class UnformattedInput : public Unformatted {
public:
    explicit UnformattedInput(int unit) : Unformatted(unit, false) {}

protected:
    void transfer(const Item& item) {
        if (item.type == Type::complex) {
            transfer(item.part(0));
            return transfer(item.part(1));
        }
        if (!begin_record()) return;
        for (ptrdiff_t done = 0; done < item.bytes;) {
            if (left_ == 0 && !continues_)
                return void(fail(short_record, "I/O past end of record on unformatted file"));
            if (left_ == 0 && !next_part()) return;
            long long count = item.bytes - done < left_ ? item.bytes - done : left_;
            if (count && fread(item.data + done, size_t(count), 1, unit_->file) != 1)
                return void(has_markers() ? corrupt()
                            : has_record_ ? fail(short_record, "I/O past end of record on unformatted file")
                                          : hit_end());
            done += count;
            left_ -= count;
        }
        if (item.type != Type::character) to_file_order(item.data, item.bytes);
    }

    bool transfer_block(const Item& first, Index count) {
        return in_pieces(first, count, [&](const Item& piece) { transfer(piece); });
    }

    PW_IO_ROUTINE void finish() {
        if ((begin_record() || code() == short_record) && has_markers()) {
            while (continues_ && next_part()) {}
            leave_part();
        }
        if (positioned_) clearerr(unit_->file);
        conclude_transfer();
    }

private:
    bool corrupt() { return fail(corrupt_file, "Unformatted file structure has been corrupted"); }

    bool begin_record() {
        if (in_record_ || !ready()) return ok();
        in_record_ = true;
        if (has_record_) ++unit_->next_record;
        left_ = has_record_ ? unit_->record_length : ~0ULL >> 1;
        return !has_markers() || enter_part(true);
    }

    PW_IO_ROUTINE bool enter_part(bool first) {
        int marker;
        size_t bytes = fread(&marker, 1, 4, unit_->file);
        if (bytes == 0 && first) return hit_end();
        if (bytes < 4) return fail(bad_record_marker, "Read past ENDFILE record");
        to_file_order(reinterpret_cast<char*>(&marker), 4);
        continues_ = marker < 0;
        left_ = continues_ ? -(long long)marker : marker;
        return true;
    }

    bool next_part() {
        leave_part();
        return enter_part(false);
    }

    PW_IO_ROUTINE void leave_part() {
        char skipped[4096];
        left_ += 4;
        if (left_ > (long long)sizeof skipped && fseeko(unit_->file, left_, SEEK_CUR) == 0) left_ = 0;
        for (size_t got = 1; left_ && got; left_ -= (long long)got)
            got = fread(skipped, 1, left_ < (long long)sizeof skipped ? size_t(left_) : sizeof skipped, unit_->file);
        left_ = 0;
    }

    long long left_ = 0;
    bool in_record_ = false, continues_ = false;
};

}  // namespace io

inline io::Write<io::UnformattedOutput> write_unformatted(int unit) { return io::Write<io::UnformattedOutput>(unit); }
inline io::Read<io::UnformattedInput> read_unformatted(int unit) { return io::Read<io::UnformattedInput>(unit); }

}  // namespace pw
