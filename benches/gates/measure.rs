//! Runs the tools, and tabulates their time, memory and requests.

use std::{
    fs::File,
    io::{BufRead, BufReader, Seek, SeekFrom},
    process::Stdio,
    time::{Duration, Instant},
};

use serde_json::Value;
use tokio::process::Command;

use crate::{
    api::{Api, SCENERY},
    objects,
};

pub const ROLLCHECK: &str = env!("CARGO_BIN_EXE_rollcheck");

#[derive(Clone, Copy)]
pub struct Sample {
    pub began: Instant,
    pub ended: Instant,
    pub peak_megabytes: Option<f64>,
    pub requests: usize,
}

impl Sample {
    /// The part after the benchmark's own watch saw the rollout ready, which may be a moment after the tool's did.
    pub fn since(self, ready: Instant) -> Self {
        assert!(
            ready.duration_since(self.ended) < Duration::from_millis(250),
            "it passed before the rollout was ready"
        );
        Self { began: ready.min(self.ended), ..self }
    }

    /// `work` gives its peak memory, if it has one of its own.
    pub async fn of(work: impl Future<Output = Option<f64>>) -> Self {
        let mut audit_log = File::open(std::env::var("AUDIT_LOG").expect("run scripts/bench")).unwrap();
        audit_log.seek(SeekFrom::End(0)).unwrap();
        let began = Instant::now();
        let peak_megabytes = work.await;
        let ended = Instant::now();
        let requests = BufReader::new(audit_log).lines().map_while(Result::ok).filter(|line| !line.contains(SCENERY));
        Self { began, ended, peak_megabytes, requests: requests.count() }
    }
}

pub async fn rollcheck(api: &Api, objects: &[Value]) -> Sample {
    rollcheck_with(api, objects, "").await
}

/// Each of the flags comes after a space.
pub async fn rollcheck_with(api: &Api, objects: &[Value], flags: &str) -> Sample {
    write_manifests(api, objects);
    let args = format!("deploy -f all.yaml --stable-for 0{flags}");
    Sample::of(async { Some(run(api, ROLLCHECK, &args, 0).await) }).await
}

/// `apply`, then `rollout status` for each Deployment.
pub async fn kubectl(api: &Api, objects: &[Value]) -> Sample {
    write_manifests(api, &objects::relabelled(objects));
    let work = async {
        let mut peak = run(api, "kubectl", "apply -f all.yaml", 0).await;
        for deployment in objects.iter().filter(|object| object["kind"] == "Deployment") {
            let name = deployment["metadata"]["name"].as_str().unwrap();
            peak = peak.max(run(api, "kubectl", &format!("rollout status deployment/{name}"), 0).await);
        }
        Some(peak)
    };
    Sample::of(work).await
}

pub fn write_manifests(api: &Api, objects: &[Value]) {
    let documents = objects.iter().map(|object| format!("---\n{}", serde_saphyr::to_string(object).unwrap()));
    std::fs::write(api.home.path().join("all.yaml"), documents.collect::<String>()).unwrap();
}

/// It runs under GNU time, which ends its stderr with its peak memory.
pub fn command(api: &Api, program: &str, args: &str) -> Command {
    let mut command = Command::new("/usr/bin/time");
    command.args(["-f", "%M", program]).args(args.split(' ')).args(["-n", &api.namespace]);
    at_home(api, command)
}

fn at_home(api: &Api, mut command: Command) -> Command {
    command.current_dir(&api.home).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    command.env("HOME", api.home.path()).env("KUBECONFIG", api.kubeconfig());
    command
}

/// Runs rollcheck, and counts its descriptors every few milliseconds.
pub async fn most_open_files(api: &Api, args: &str) -> usize {
    let mut child = at_home(api, Command::new(ROLLCHECK)).args(args.split(' ')).stdout(Stdio::null()).spawn().unwrap();
    let descriptors = format!("/proc/{}/fd", child.id().unwrap());
    let mut most = 0;
    while child.try_wait().unwrap().is_none() {
        most = most.max(std::fs::read_dir(&descriptors).map_or(0, Iterator::count));
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    assert!(child.wait().await.unwrap().success());
    most
}

/// Returns the program's peak resident memory in megabytes.
pub async fn run(api: &Api, program: &str, args: &str, exit_code: i32) -> f64 {
    let output = command(api, program, args).output().await.unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert_eq!(
        output.status.code(),
        Some(exit_code),
        "{program} {args}: {}{errors}",
        String::from_utf8_lossy(&output.stdout)
    );
    errors.lines().last().unwrap().parse::<f64>().unwrap() * 1024.0 / 1e6
}

struct Row {
    work: String,
    tool: &'static str,
    samples: Vec<Sample>,
}

impl Row {
    /// The least, the median and the greatest.
    fn spread(&self, value: impl Fn(&Sample) -> Option<f64>) -> Option<[f64; 3]> {
        let mut values: Vec<_> = self.samples.iter().map(value).collect::<Option<_>>()?;
        values.sort_by(f64::total_cmp);
        Some([0, values.len() / 2, values.len() - 1].map(|index| values[index]))
    }

    fn seconds(&self) -> [f64; 3] {
        self.spread(|sample| Some((sample.ended - sample.began).as_secs_f64())).unwrap()
    }
}

#[derive(Default)]
pub struct Table {
    rows: Vec<Row>,
    remarks: Vec<String>,
}

impl Table {
    pub fn add(&mut self, work: &str, tool: &'static str, sample: Sample) {
        match self.rows.iter_mut().find(|row| (&*row.work, row.tool) == (work, tool)) {
            Some(row) => row.samples.push(sample),
            None => self.rows.push(Row { work: work.into(), tool, samples: vec![sample] }),
        }
    }

    /// For a figure that is no time.
    pub fn remark(&mut self, text: String) {
        self.remarks.push(text);
    }

    pub fn median(&self, work: &str, tool: &str) -> f64 {
        self.rows.iter().find(|row| (&*row.work, row.tool) == (work, tool)).unwrap().seconds()[1]
    }

    pub fn print_heading() {
        println!("| Work | Tool | Runs | Median | Range | Ratio | Peak memory | Requests |\n{}|", "| --- ".repeat(8));
    }

    /// Each ratio is to the first tool that did the same work.
    pub fn print(mut self) {
        self.rows.sort_by(|a, b| a.work.cmp(&b.work));
        for rows in self.rows.chunk_by(|a, b| a.work == b.work) {
            for row @ Row { work, tool, samples } in rows {
                let ([least, median, most], [_, base, _]) = (row.seconds(), rows[0].seconds());
                let ratio = if *tool == rows[0].tool { String::new() } else { format!("{:.2}", median / base) };
                let memory = row.spread(|sample| sample.peak_megabytes).map(|[.., peak]| format!("{peak:.0} MB"));
                let [_, requests, _] = row.spread(|sample| Some(sample.requests as f64)).unwrap();
                println!(
                    "| {work} | {tool} | {} | {median:.3} s | {least:.3}–{most:.3} s | {ratio} | {} | {requests} |",
                    samples.len(),
                    memory.unwrap_or_default()
                );
            }
        }
        self.remarks.iter().for_each(|remark| println!("| {remark} |"));
    }
}
