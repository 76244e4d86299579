// Opens and stats each argument as an old 32-bit program does, and prints its inode number and size. The C
// library fails these calls with EOVERFLOW if either needs more than 32 bits.
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

_Static_assert(sizeof(ino_t) == 4 && sizeof(off_t) == 4, "build this for 32 bits, without large files");

int main(int count, char** paths) {
  for (int index = 1; index < count; ++index) {
    struct stat named, opened;
    const int file = open(paths[index], O_RDONLY);
    if (file < 0 || fstat(file, &opened) != 0 || stat(paths[index], &named) != 0) {
      perror(paths[index]);
      return 1;
    }
    printf("%lu %ld\n", named.st_ino, opened.st_size);
  }
  return 0;
}
