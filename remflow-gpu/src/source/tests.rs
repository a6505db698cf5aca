//! Every kernel compiles for three generations of GPU, and with old versions of NVRTC. No GPU or
//! driver is needed.

use std::path::Path;
use std::sync::{Arc, Mutex};

use remflow_core::data::RiskSetKind;
use remflow_core::likelihood::backend::{Backend, Cpu, Engine, Plan, Task};
use remflow_core::math::Order;
use remflow_core::{
    Control, Events, History, HistoryOptions, LikelihoodOptions, Result, Statistics,
};

use super::*;
use crate::nvrtc::{Compiler, Version};

const ARCHITECTURES: [i32; 3] = [75, 80, 90];
const PHASES: [Phase; 3] = [Phase::Whole, Phase::AtNodes, Phase::AfterNodes];

const FIVE: [&str; 5] = ["outdegreeSender", "indegreeReceiver", "inertia", "reciprocity", "otp"];
const MORE: [&str; 3] = ["indegreeSender", "outdegreeReceiver", "recencyContinue"];

/// Keeps the row blocks that it is asked to plan for.
#[derive(Debug, Default)]
struct BlockRecorder(Mutex<Vec<Arc<RowBlock>>>);

impl Backend for BlockRecorder {
    fn name(&self) -> &'static str {
        "recorder"
    }

    fn device(&self) -> String {
        String::new()
    }

    fn plan(&self, task: &Task) -> Result<Plan> {
        let row_blocks = task.scoring.blocks()?.unwrap();
        self.0.lock().unwrap().extend(row_blocks.iter().cloned());
        Cpu.plan(task)
    }

    fn engine(&self, task: &Task, plan: &Plan, control: &Control) -> Result<Box<dyn Engine>> {
        Cpu.engine(task, plan, control)
    }
}

fn sweep_of(effects: &[&str], arguments: &str, riskset: RiskSetKind) -> String {
    general_sweep(&row_block_of(effects, arguments, riskset))
}

fn row_block_of(effects: &[&str], arguments: &str, riskset: RiskSetKind) -> Arc<RowBlock> {
    let times: Vec<f64> = (1..=60).map(f64::from).collect();
    let events = Events::new(times, (0..60).map(|e| e * e % 23), (0..60).map(|e| 23 + e % 7));
    let (mut options, control) = (HistoryOptions::default(), Control::default());
    options.riskset = riskset;
    let history = History::new(&events, &options, &control).unwrap();
    let term = |effect: &&str| match effect.starts_with("recency") || effect.contains(':') {
        true => effect.to_string(),
        false => format!("{effect}({arguments})"),
    };
    let formula = format!("~ {}", Vec::from_iter(effects.iter().map(term)).join(" + "));
    let statistics =
        Statistics::new(&history, &formula.parse().unwrap(), &Default::default(), &control);
    let (recorder, mut options) =
        (Arc::new(BlockRecorder::default()), LikelihoodOptions::default());
    options.backend = recorder.clone();
    remflow_core::likelihood::plan(&statistics.unwrap(), &options, &control).unwrap();
    recorder.0.lock().unwrap().remove(0)
}

/// For each kernel and architecture, the bytes that the compiler's log gives as `what`.
fn reported(source: &str, what: &str) -> Vec<usize> {
    let compiler = Compiler::load(Version(i32::MAX, 0)).unwrap();
    let of = |architecture| {
        let compiled = compiler.compile(source, architecture).unwrap();
        assert!(compiled.cubin.starts_with(b"\x7fELF"));
        assert!(!compiled.log.contains("warning"), "{}", compiled.log);
        println!("{}", compiled.log);
        let clauses = compiled.log.split([',', '\n']);
        let sizes = clauses.filter_map(|clause| clause.strip_suffix(&format!(" bytes {what}")));
        Vec::from_iter(sizes.map(|size| size.rsplit(' ').next().unwrap().parse().unwrap()))
    };
    let sizes: Vec<usize> = ARCHITECTURES.into_iter().flat_map(of).collect();
    assert!(sizes.len() >= ARCHITECTURES.len() * source.matches("\nKERNEL ").count());
    sizes
}

/// The stack frame holds spilled registers, and arrays that did not get any.
fn assert_stays_in_registers(source: &str) {
    let frames = reported(source, "stack frame");
    assert!(frames.iter().all(|&bytes| bytes == 0), "stack frames of {frames:?} bytes");
}

#[test]
#[ignore = "needs NVRTC on the loader's path"]
fn scoring_stays_in_registers() {
    assert_stays_in_registers(&scoring());
}

#[test]
#[ignore = "needs NVRTC on the loader's path"]
fn dense_kernels_stay_in_registers() {
    for features in (0..=MOST_FUSED + 1).chain([40]) {
        assert_stays_in_registers(&dense(SumTiles { features }, features % 2 == 1, false));
    }
    for features in [4, MOST_FUSED, 40] {
        assert_stays_in_registers(&dense(SumTiles { features }, features > 4, true));
    }
}

#[test]
#[ignore = "needs NVRTC on the loader's path"]
fn sweeps_of_up_to_eight_features_stay_in_registers() {
    let decay = "transform='log1p', memory='decay', memory_value=9";
    let eight = [&FIVE[..], &MORE].concat();
    for (effects, arguments, riskset) in [
        (&FIVE[2..3], "", RiskSetKind::Full),
        (&FIVE[..], decay, RiskSetKind::Full),
        (&FIVE[..], "scaling='std'", RiskSetKind::Full),
        (&eight[..], decay, RiskSetKind::Full),
        (&eight[..], "scaling='std'", RiskSetKind::Active),
    ] {
        let row_block = row_block_of(effects, arguments, riskset);
        assert_stays_in_registers(&general_sweep(&row_block));
        for phase in PHASES {
            assert_stays_in_registers(&tabulated_sweep(&row_block, Order::Information, phase));
        }
    }
}

/// The arrays of the general one are in the stack frame on purpose, since the tile picks from them at run time.
#[test]
#[ignore = "needs NVRTC on the loader's path"]
fn wide_sweeps_spill_nothing() {
    let effects = [&FIVE[..], &MORE, &["itp", "osp", "isp", "totaldegreeDyad"]].concat();
    let row_block = row_block_of(&effects, "transform='sqrt'", RiskSetKind::Full);
    let spills = reported(&general_sweep(&row_block), "spill stores");
    assert!(spills.iter().all(|&bytes| bytes == 0), "spills of {spills:?} bytes");
    for order in [Order::Score, Order::Information] {
        for phase in PHASES {
            assert_stays_in_registers(&tabulated_sweep(&row_block, order, phase));
        }
    }
}

/// The copy of NVRTC in one folder of a wheel.
#[expect(unsafe_code)]
fn compiler_in(folder: &Path) -> Compiler {
    let file = |start: &str| {
        let mut files = folder.read_dir().unwrap().map(|file| file.unwrap());
        files.find(|file| file.file_name().to_string_lossy().starts_with(start)).unwrap().path()
    };
    // SAFETY: whoever runs the test names folders of NVIDIA's libraries.
    unsafe { Compiler::open(&[file("libnvrtc-builtins.so")], &file("libnvrtc.so")) }.unwrap()
}

#[test]
#[ignore = "needs the folders of old versions of NVRTC in REMFLOW_OLD_NVRTC"]
fn old_compilers_take_every_kind_of_kernel() {
    let folders = std::env::var_os("REMFLOW_OLD_NVRTC").expect("REMFLOW_OLD_NVRTC is set");
    let compilers = Vec::from_iter(std::env::split_paths(&folders).map(|it| compiler_in(&it)));
    let versions = Vec::from_iter(compilers.iter().map(|compiler| compiler.version));
    assert_eq!(versions, [Version(12, 0), Version(13, 0)]);

    let eight = [&FIVE[..], &MORE].concat();
    let fused = sweep_of(&FIVE, "memory='decay', memory_value=9", RiskSetKind::Full);
    let choice = fused.replace("IS_CHOICE = 0", "IS_CHOICE = 1");
    assert_ne!(choice, fused);
    let with_classes =
        [&eight[..], &["itp", "osp", "isp", "outdegreeSender:indegreeReceiver"]].concat();
    let wide = row_block_of(&with_classes, "transform='log1p'", RiskSetKind::Full);
    let sources = [
        tabulated_sweep(&wide, Order::Score, Phase::AtNodes),
        tabulated_sweep(&wide, Order::Information, Phase::AfterNodes),
        scoring(),
        dense(SumTiles { features: 4 }, false, false),
        dense(SumTiles { features: 40 }, true, true),
        sweep_of(&eight, "scaling='std'", RiskSetKind::Active),
        sweep_of(&[&eight[..], &["itp"]].concat(), "transform='log1p'", RiskSetKind::Full),
        fused,
        choice,
    ];
    for compiler in &compilers {
        let has_cache = compiler.version.0 == 13;
        assert_eq!(compiler.options(90).contains(&"--no-cache".into()), has_cache);
        for source in &sources {
            let compiled = compiler.compile(source, 90).unwrap();
            assert!(compiled.cubin.starts_with(b"\x7fELF"));
            assert!(!compiled.log.contains("warning"), "{}", compiled.log);
        }
    }
}

#[test]
#[ignore = "needs NVRTC on the loader's path"]
fn a_failed_compilation_gives_the_version_and_the_log() {
    let compiler = Compiler::load(Version(i32::MAX, 0)).unwrap();
    let message = compiler.compile("int misspelt = nowhere;", 90).err().unwrap().to_string();
    for part in ["NVRTC_ERROR_COMPILATION", &compiler.version.to_string(), "nowhere"] {
        assert!(message.contains(part), "{message}");
    }
}
