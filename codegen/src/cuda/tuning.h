// The numbers that shape launches. None depends on the card that is present, so results do not either.
#pragma once

#include <cstdint>

namespace weft::codegen::cuda {

constexpr std::int64_t kWarp = 32;
constexpr std::int64_t kMaxThreads = 256;
constexpr std::int64_t kTilePoints = 8192;
constexpr std::int64_t kMinTiles = 512;
/// Four for each thread of a full block.
constexpr std::int64_t kLeastTilePoints = 1024;
constexpr std::int64_t kGoodRow = 1024;
constexpr std::int64_t kGoodColumns = 512;
/// With the teams' exchange slots, this stays within the 48 KB that every card gives a block.
constexpr std::int64_t kScratchBytes = 40 << 10;

/// Cells with fewer points take the plainest mapping, so that their sizes and offsets cause no new compiles.
constexpr std::int64_t kPlainPoints = 1 << 14;
/// How many points along its axis a thread holds at once, so that as many loads are in flight.
constexpr std::int64_t kSpacedDepth = 4;
constexpr std::int64_t kColumnDepth = 8;
constexpr std::int64_t kPackedColumnDepth = 4;
/// The depth in a team that rounds. It is part of the order of the terms, so it is the same for every code.
constexpr std::int64_t kFoldDepth = 4;
/// Threads take packs of columns only if there are this many columns in all.
constexpr std::int64_t kPackedColumns = 1 << 16;
/// The least team for a contiguous row, unless the row is shorter.
constexpr std::int64_t kMinTeam = 16;
/// Long codes are unrolled less, to bound registers and compile time.
constexpr std::int64_t kMaxUnrolledInstructions = 1024;
constexpr std::int64_t kMaxInstructionsWrittenTwice = 24;
/// A kernel of up to this many cells calls them in straight-line code.
constexpr std::int64_t kMaxDirectCells = 8;

}  // namespace weft::codegen::cuda
