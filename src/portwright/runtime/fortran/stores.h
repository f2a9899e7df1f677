// The stores of a FORALL whose iterations read what others assign.
#pragma once

#include "allocatable.h"

namespace pw {

template <class T> class Stores {
public:
    void add(T& place, const T& value) { waiting_.add(Store{&place, value}); }
    void commit() const {
        for (Index i = 1; i <= waiting_.count(); ++i) *waiting_(i).place = waiting_(i).value;
    }

private:
    struct Store {
        T* place;
        T value;
    };
    List<Store> waiting_;
};

}  // namespace pw
