// A libcuda.so.1 for tests, which runs kernels on the CPU. It never runs a cubin: it finds the
// cubin's source in remflow's cache and has g++ compile that.
//
// These variables are read at each call:
//   STAND_IN_ORDER    "reverse" runs blocks, warps and lanes from the last to the first
//   STAND_IN_MEMORY   the device's bytes
//   STAND_IN_DEVICES  how many devices there are
//   STAND_IN_VERSION  the driver's version, such as 13000
//   STAND_IN_CLOCK    the clock rate that it reports, in kHz
//   STAND_IN_RATIO    how many times faster it claims to be in float32 than in float64
//   STAND_IN_FAIL     "init" fails as the toolkit's stub does; "load" and "launch" fail kernels

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>
#include <regex>
#include <sstream>
#include <utility>

#include "threads.h"

namespace {

namespace fs = std::filesystem;

enum Status {
    SUCCESS = 0,
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    STUB_LIBRARY = 34,
    NO_DEVICE = 100,
    INVALID_IMAGE = 200,
    INVALID_CONTEXT = 201,
    NOT_FOUND = 500,
    LAUNCH_FAILED = 719,
    NOT_SUPPORTED = 801,
};

long setting(const char* name, long usual) { return getenv(name) ? atol(getenv(name)) : usual; }

bool is_set(const char* name, const char* value) { return getenv(name) && !strcmp(getenv(name), value); }

// An H100's, by their numbers in cuda.h.
std::map<int, long> attributes() {
    return {
        {13, setting("STAND_IN_CLOCK", 1980000)},
        {16, 132},      // multiprocessors
        {36, 2619000},  // memory clock rate
        {37, 5120},     // memory bus width
        {75, 9},        // compute capability
        {76, 0},
        {87, setting("STAND_IN_RATIO", 2)},
        {115, 1},  // memory pools
    };
}

const size_t PAGE = sysconf(_SC_PAGESIZE);
constexpr size_t CHECKSUM_BYTES = 32;

std::mutex device;
thread_local void* current_context;
std::map<char*, size_t> allocations;
int contexts;
unsigned long long most_exp_calls;

size_t total_bytes() { return setting("STAND_IN_MEMORY", 4l << 30); }

size_t free_bytes() {
    size_t used = 0;
    for (const auto& [start, bytes] : allocations) used += bytes;
    return total_bytes() - std::min(used, total_bytes());
}

size_t whole_pages(size_t bytes) { return (bytes + PAGE - 1) / PAGE * PAGE; }

bool is_allocated(char* start, size_t bytes) {
    auto after = allocations.upper_bound(start);
    return after != allocations.begin() && (--after, start + bytes <= after->first + after->second);
}

// For the calls that a driver refuses on a thread without a context.
template <class Work>
Status in_context(Work work) {
    const std::lock_guard lock(device);
    return current_context ? work() : INVALID_CONTEXT;
}

std::string content(const fs::path& path) {
    return (std::stringstream() << std::ifstream(path).rdbuf()).str();
}

fs::path cache_entry(const char* image) {
    for (const auto& file : fs::directory_iterator(getenv("REMFLOW_CACHE_DIR"))) {
        if (file.path().extension() != ".cubin") continue;
        const std::string cubin = content(file);
        // This stops at the first difference, so it stays within an image of another size.
        size_t at = 0;
        while (at < cubin.size() - CHECKSUM_BYTES && at < cubin.size() && cubin[at] == image[at]) ++at;
        if (at == cubin.size() - CHECKSUM_BYTES) return file;
    }
    return {};
}

fs::path compiled_for_cpu(fs::path entry) {
    Dl_info self;
    dladdr(reinterpret_cast<void*>(&cache_entry), &self);
    const fs::path library = fs::path(self.dli_fname).replace_filename(entry.stem()) += ".so";
    if (fs::exists(library)) return library;

    std::string source = content(entry.replace_extension("cu")), exports;
    const std::regex kernel("\nKERNEL (\\w+)");
    for (std::sregex_iterator it(source.begin(), source.end(), kernel), end; it != end; ++it) {
        exports += "EXPORT(" + it->str(1) + ")\n";
    }
    const fs::path draft = fs::path(library) += std::to_string(getpid());
    std::stringstream command;
    // As unique symbols, a template's shared arrays would be those of the first module loaded.
    command << "g++ -std=c++17 -O2 -march=native -shared -fPIC -fno-gnu-unique -include "
            << fs::path(__FILE__).replace_filename("intrinsics.h") << " -o " << draft
            << " -x c++ - -x none " << fs::path(self.dli_fname);
    FILE* compiler = popen(command.str().c_str(), "w");
    fputs((source + exports).c_str(), compiler);
    if (pclose(compiler) == 0) fs::rename(draft, library);
    return library;
}

}  // namespace

extern "C" {

// For the tests: the open contexts, and the work of the longest launch since the last call.
int stand_in_contexts() { return contexts; }
unsigned long long stand_in_most_exp_calls() { return std::exchange(most_exp_calls, 0); }

Status cuInit(unsigned) {
    if (is_set("STAND_IN_FAIL", "init")) return STUB_LIBRARY;
    return setting("STAND_IN_DEVICES", 1) ? SUCCESS : NO_DEVICE;
}

Status cuDriverGetVersion(int* out) { return *out = setting("STAND_IN_VERSION", 13000), SUCCESS; }
Status cuGetErrorName(int, const char** out) { return *out = "STAND_IN_ERROR", SUCCESS; }

Status cuGetErrorString(int status, const char** out) {
    static thread_local std::string text;
    return *out = (text = "status " + std::to_string(status)).c_str(), SUCCESS;
}

// NVRTC calls this in any driver that is loaded.
Status cuGetExportTable(const void**, const void*) { return NOT_SUPPORTED; }

Status cuDeviceGetCount(int* out) { return *out = setting("STAND_IN_DEVICES", 1), SUCCESS; }
Status cuDeviceGet(int* out, int number) { return *out = number, SUCCESS; }
Status cuDeviceGetName(char* out, int length, int) { return strncpy(out, "stand-in", length), SUCCESS; }
Status cuDeviceTotalMem_v2(size_t* out, int) { return *out = total_bytes(), SUCCESS; }

Status cuDeviceGetAttribute(int* out, int attribute, int) {
    return attributes().count(attribute) ? (*out = attributes().at(attribute), SUCCESS) : INVALID_VALUE;
}

Status cuDevicePrimaryCtxRetain(size_t* out, int number) { return ++contexts, *out = 1 + number, SUCCESS; }
Status cuDevicePrimaryCtxRelease_v2(int) { return --contexts, SUCCESS; }
Status cuCtxGetCurrent(void** out) { return *out = current_context, SUCCESS; }
Status cuCtxSetCurrent(void* context) { return current_context = context, SUCCESS; }

// All work is done when it is queued.
Status cuStreamCreate(void** out, unsigned) { return *out = &device, SUCCESS; }
Status cuStreamSynchronize(void*) { return SUCCESS; }
Status cuStreamDestroy_v2(void*) { return SUCCESS; }

Status cuMemGetInfo_v2(size_t* free, size_t* total) {
    return in_context([&] { return *free = free_bytes(), *total = total_bytes(), SUCCESS; });
}

// An allocation ends at a page that cannot be touched, so going past its end is a crash.
Status cuMemAllocAsync(char** out, size_t bytes, void*) {
    return in_context([&] {
        if (bytes == 0) return INVALID_VALUE;
        if (bytes > free_bytes()) return OUT_OF_MEMORY;
        const size_t usable = whole_pages(bytes);
        void* pages = mmap(nullptr, usable + PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (mprotect(pages, usable, PROT_READ | PROT_WRITE) != 0) return OUT_OF_MEMORY;
        *out = static_cast<char*>(memset(pages, 0xff, usable)) + usable - bytes;
        return allocations[*out] = bytes, SUCCESS;
    });
}

Status cuMemFreeAsync(char* start, void*) {
    return in_context([&] {
        const auto allocation = allocations.extract(start);
        if (!allocation) return INVALID_VALUE;
        const size_t bytes = allocation.mapped(), usable = whole_pages(bytes);
        return munmap(start + bytes - usable, usable + PAGE), SUCCESS;
    });
}

Status cuMemsetD8Async(char* to, unsigned char value, size_t bytes, void*) {
    return in_context([&] {
        return is_allocated(to, bytes) ? (memset(to, value, bytes), SUCCESS) : INVALID_VALUE;
    });
}

Status cuMemcpyHtoDAsync_v2(char* to, const char* from, size_t bytes, void*) {
    return in_context([&] {
        return is_allocated(to, bytes) ? (memcpy(to, from, bytes), SUCCESS) : INVALID_VALUE;
    });
}

Status cuMemcpyDtoHAsync_v2(char* to, char* from, size_t bytes, void*) {
    return in_context([&] {
        return is_allocated(from, bytes) ? (memcpy(to, from, bytes), SUCCESS) : INVALID_VALUE;
    });
}

Status cuModuleLoadData(void** out, const char* image) {
    if (is_set("STAND_IN_FAIL", "load")) return INVALID_IMAGE;
    return in_context([&] {
        const fs::path entry = cache_entry(image);
        *out = entry.empty() ? nullptr : dlopen(compiled_for_cpu(entry).c_str(), RTLD_NOW);
        return *out ? SUCCESS : INVALID_IMAGE;
    });
}

Status cuModuleGetFunction(void** out, void* module, const char* name) {
    *out = dlsym(module, (std::string("run_") + name).c_str());
    return *out ? SUCCESS : NOT_FOUND;
}

Status cuModuleUnload(void* module) {
    return in_context([&] { return dlclose(module), SUCCESS; });
}

Status cuLaunchKernel(stand_in::Kernel kernel, unsigned blocks, unsigned grid_y, unsigned grid_z,
                      unsigned threads, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                      void*, void** arguments, void**) {
    if (blocks == 0 || blocks > INT32_MAX || threads == 0 || threads > 1024) return INVALID_VALUE;
    const bool is_flat = grid_y * grid_z * block_y * block_z == 1;
    if (!is_flat || threads % stand_in::LANES != 0 || shared_bytes != 0) return NOT_SUPPORTED;
    if (is_set("STAND_IN_FAIL", "launch")) return LAUNCH_FAILED;
    const bool is_reversed = is_set("STAND_IN_ORDER", "reverse");
    return in_context([&] {
        const bool has_run = stand_in::run_grid(kernel, arguments, blocks, threads, is_reversed);
        most_exp_calls = std::max(most_exp_calls, std::exchange(stand_in::exp_calls, 0));
        return has_run ? SUCCESS : LAUNCH_FAILED;
    });
}

}  // extern "C"
