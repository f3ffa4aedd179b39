# Writes the bytes of the file IN to OUT, as the entries of a C++ array.
file(READ ${IN} bytes HEX)
string(REGEX REPLACE ".." "0x\\0," bytes ${bytes})
file(WRITE ${OUT} "${bytes}\n")
