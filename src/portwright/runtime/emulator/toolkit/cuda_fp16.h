#include "../../cuda/half.h"
