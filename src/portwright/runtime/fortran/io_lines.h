// The records of formatted input, one at a time in the unit's line.
#pragma once

#include "io_numbers.h"

namespace pw::io {

class TextInput : public Transfer {
public:
    explicit TextInput(const Target& target) : Transfer(target, false, true) {}

protected:
    // False at the end of the file, which is not yet a failure.
    PW_IO_ROUTINE bool load_record() {
        Unit& unit = *unit_;
        Buffer& line = unit.line;
        if (unit.line_loaded) return true;
        line.size = unit.column = unit.line_bytes = 0;
        if (target_.internal) {
            if (records_done_ >= target_.records || target_.length == 0) return false;
            line.add(text(target_.start + records_done_++ * target_.stride, target_.length));
            unit.line_bytes = line.size + 1;
        } else if (has_record_) {
            line.resize(unit.record_length);
            line.size = ptrdiff_t(fread(line.data, 1, size_t(line.size), unit.file));
            unit.line_bytes = line.size ? line.size + 1 : 0;
            ++unit.next_record;
        } else {
            unit.line_bytes = line.read_line(unit.file);
        }
        return unit.line_loaded = unit.line_bytes > 0;
    }

    bool need_record() { return load_record() || hit_end(); }
    // Only the last line of a file can lack its end.
    bool is_terminated() const { return unit_->line_bytes > unit_->line.size; }
    void leave_record() {
        unit_->line_loaded = false;
        unit_->column = 0;
    }

private:
    ptrdiff_t records_done_ = 0;
};

}  // namespace pw::io
