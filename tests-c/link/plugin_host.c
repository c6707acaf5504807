/* Loads each plug-in in turn, runs its workload and unloads it. It holds no Halide itself. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        void *plugin = dlopen(argv[i], RTLD_NOW);
        if (!plugin) return fprintf(stderr, "%s\n", dlerror()), 1;
        if (((int (*)(void))dlsym(plugin, "workload"))() != 0 || dlclose(plugin) != 0) return 1;
    }
    return 0;
}
