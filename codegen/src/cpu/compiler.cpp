// LLVM IR to machine code. The IR is already vectorised and hoisted, so only a few cheap passes tidy it.
#include <codegen/cpu.h>
#include <engine/check.h>
#include <fmt/format.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Pass.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/Scalar.h>
#include <llvm/Transforms/Utils.h>

#include <array>

#include "cpu/column_walk.h"
#include "cpu/halves.h"
#include "cpu/routine.h"

namespace weft::codegen::cpu {
namespace {

constexpr const char* kTriple = "x86_64-unknown-linux-gnu";

const llvm::Target& x86() {
  static const llvm::Target* const target = [] {
    llvm::install_bad_alloc_error_handler([](void*, const char*, bool) { throw std::bad_alloc(); });
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    // These options are global, but this copy of LLVM is Weft's own.
    // It takes half of the compile time, and x86's addressing already covers a base plus a scaled index.
    llvm::cl::getRegisteredOptions()["disable-lsr"]->addOccurrence(0, "", "true");
    // It would take the interleaved vectors one after another again, to save registers.
    llvm::cl::getRegisteredOptions()["enable-misched"]->addOccurrence(0, "", "false");
    std::string error;
    return llvm::TargetRegistry::lookupTarget(kTriple, error);
  }();
  return *target;
}

/// The code depends on the level alone, not on the processor's model, so that one cache can serve many machines.
std::unique_ptr<llvm::TargetMachine> make_machine(Isa isa) {
  constexpr std::array kLevels = {"x86-64", "x86-64-v3", "x86-64-v4"};
  llvm::TargetOptions options;
  options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
  return std::unique_ptr<llvm::TargetMachine>(
      x86().createTargetMachine(kTriple, kLevels.at(static_cast<std::size_t>(isa)), "", options, llvm::Reloc::PIC_,
                                llvm::CodeModel::Small, llvm::CodeGenOptLevel::Less));
}

struct Translation {
  std::unique_ptr<llvm::TargetMachine> machine;
  llvm::LLVMContext context;
  llvm::Module module{"weft", context};
  llvm::SmallString<0> output;
  llvm::raw_svector_ostream stream{output};
  llvm::legacy::PassManager passes;
};

/// Gives LLVM's own text if there is no file type.
std::string translate(const Source& source, std::optional<llvm::CodeGenFileType> file_type) {
  // An exception leaves LLVM's objects half changed. They cannot be destroyed then, so they have no owner until the
  // end.
  auto* const translation = new Translation;
  auto& [machine, context, module, output, stream, passes] = *translation;
  machine = make_machine(source.isa);
  module.setTargetTriple(kTriple);
  module.setDataLayout(machine->createDataLayout());
  (source.walks_columns ? emit_column_walk : emit_routine)(source, module);
  keep_in_halves(*module.getFunction(kRoutineName), source.isa);
  ensure(!llvm::verifyModule(module, &llvm::errs()), "the generated LLVM IR is not valid");

  // Without it, LLVM takes every masked access for one that the target lacks.
  passes.add(llvm::createTargetTransformInfoWrapperPass(machine->getTargetIRAnalysis()));
  passes.add(llvm::createPromoteMemoryToRegisterPass());
  passes.add(llvm::createEarlyCSEPass());
  passes.add(llvm::createDeadCodeEliminationPass());
  if (file_type) ensure(!machine->addPassesToEmitFile(passes, stream, nullptr, *file_type), "LLVM cannot emit code");
  passes.run(module);
  if (!file_type) stream << module;
  const std::unique_ptr<Translation> finished(translation);
  return std::string(output);
}

}  // namespace

std::string_view name_of(Isa isa) {
  constexpr std::array kNames = {"sse2", "avx2", "avx512"};
  return kNames.at(static_cast<std::size_t>(isa));
}

std::string key_of(const Source& source) {
  return fmt::format(
      "{}, uncached [{}], prefetched [{}], transposed [{}] by [{}], interleaved {}, joint {}, walk {:d}{:d}, short "
      "{:d}, long {:d}\n{}",
      name_of(source.isa), fmt::join(source.uncached_streams, " "), fmt::join(source.prefetched_streams, " "),
      fmt::join(source.transposed_accesses, " "), fmt::join(source.step_strides, " "), source.interleaved_vectors,
      source.joint_rows, source.walks_columns, source.has_one_lane, source.has_short_rows, source.has_long_rows,
      engine::to_string(*source.code));
}

std::string compile_object(const Source& source) { return translate(source, llvm::CodeGenFileType::ObjectFile); }
std::string print_llvm(const Source& source) { return translate(source, std::nullopt); }
std::string print_assembly(const Source& source) { return translate(source, llvm::CodeGenFileType::AssemblyFile); }

}  // namespace weft::codegen::cpu
