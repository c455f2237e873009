# All code is in one sorted index, which unwinders bisect, so throws do not slow down as code is added.
prints 8 a.cpp
