// Threads that the host lends. A host's OpenMP threads spin for up to 200 ms after their work, on the cores that
// Weft's own helpers would need. Giving them Weft's work too leaves nothing to contend.
#pragma once

namespace weft::runtime {

/// The host's GOMP_parallel and omp_get_thread_num.
struct OpenMp {
  void (*parallel)(void (*work)(void*), void* data, unsigned threads, unsigned flags);
  int (*thread_number)();
};

/// While one exists, the CPU kernels that its thread runs use these threads in place of Weft's pool.
class HostTeam {
 public:
  [[nodiscard]] HostTeam(OpenMp open_mp, unsigned threads);
  HostTeam(const HostTeam&) = delete;
  HostTeam& operator=(const HostTeam&) = delete;
  ~HostTeam();

  const OpenMp open_mp;
  const unsigned threads;

 private:
  const HostTeam* outer_;
};

}  // namespace weft::runtime
