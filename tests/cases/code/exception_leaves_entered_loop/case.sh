# An exception leaves a loop that was entered while running, through a cleanup that has a hot loop.
same scan.cpp
