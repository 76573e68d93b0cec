//! Reads a file of rules, and puts them in an order in which each follows its dependencies.

use std::collections::HashMap;
use std::path::Path;

/// A line's number, and what is wrong there.
pub type Error = (usize, String);

pub struct Rule {
    pub target: String,
    line: usize,
    dependencies: Vec<String>,
    /// The rules among the dependencies.
    pub inputs: Vec<usize>,
    /// Each with its line.
    pub commands: Vec<(usize, String)>,
}

#[derive(Default)]
pub struct Rules {
    pub all: Vec<Rule>,
    by_target: HashMap<String, usize>,
}

impl Rules {
    /// Checks the whole file, so that a mistake shows before any command has run.
    pub fn parse(bytes: &[u8]) -> Result<Rules, Error> {
        let (mut rules, mut takes_commands) = (Rules::default(), false);
        for (number, line) in logical_lines(bytes)? {
            let text = line.trim();
            if text.is_empty() || text.starts_with('#') {
                continue;
            }
            if !line.starts_with(char::is_whitespace) {
                takes_commands = rules.add(number, text).map_err(|what| (number, what))?;
            } else if let Some(rule) = rules.all.last_mut().filter(|_| takes_commands) {
                rule.commands.push((number, text.strip_prefix('@').unwrap_or(text).into()));
            } else {
                return Err((
                    number,
                    "an indented line is a command, but no rule is above it".into(),
                ));
            }
        }
        rules.resolve()?;
        rules.in_order(0..rules.all.len())?;
        Ok(rules)
    }

    /// False for `.PHONY`, which adds nothing, as every rule always runs.
    fn add(&mut self, line: usize, text: &str) -> Result<bool, String> {
        let text = text.split_once('#').map_or(text, |(rule, _comment)| rule).trim_end();
        let Some((target, dependencies)) = text.split_once(':') else {
            return Err(format!(
                "expected `TARGET: DEPENDENCY...` or an indented command, not {text:?}"
            ));
        };
        let mut chars = target.chars().chain(dependencies.chars());
        if let Some(char) =
            chars.find(|char| ":=$%;|".contains(*char) || char.is_control() && *char != '\t')
        {
            return Err(format!("a rule has only plain names, so it cannot have {char:?} in one"));
        }
        let [target] = target.split_whitespace().collect::<Vec<_>>()[..] else {
            return Err(format!("expected one target before the colon, not {target:?}"));
        };
        if target == ".PHONY" {
            return Ok(false);
        }
        if let Some(first) = self.by_target.insert(target.into(), self.all.len()) {
            return Err(format!("{target} already has a rule, on line {}", self.all[first].line));
        }
        let dependencies = dependencies.split_whitespace().map(Into::into).collect();
        let (target, inputs, commands) = (target.into(), vec![], vec![]);
        self.all.push(Rule { target, line, dependencies, inputs, commands });
        Ok(true)
    }

    fn resolve(&mut self) -> Result<(), Error> {
        for rule in &mut self.all {
            for name in &rule.dependencies {
                match self.by_target.get(name) {
                    Some(&input) => rule.inputs.push(input),
                    None if Path::new(name).exists() => {}
                    None => {
                        let what =
                            format!("{} needs {name:?}, which is no target or file", rule.target);
                        return Err((rule.line, what));
                    }
                }
            }
        }
        Ok(())
    }

    /// The rules of `targets`, or else the first one, each after all that it depends on.
    pub fn needed_for(&self, targets: &[String]) -> Result<Vec<usize>, String> {
        if self.all.is_empty() {
            return Err("it has no rules".into());
        }
        let find = |name| self.by_target.get(name).copied().ok_or(format!("{name} has no rule"));
        let goals: Vec<usize> = targets.iter().map(find).collect::<Result<_, _>>()?;
        self.in_order(if goals.is_empty() { vec![0] } else { goals }).map_err(|(_, what)| what)
    }

    /// A depth-first search with a stack of its own, so that a chain may have any length.
    fn in_order(&self, goals: impl IntoIterator<Item = usize>) -> Result<Vec<usize>, Error> {
        #[derive(Clone, Copy)]
        enum Visit {
            Due,
            OnPathAt(usize),
            Ended,
        }
        let (mut order, mut visits) = (Vec::new(), vec![Visit::Due; self.all.len()]);
        let mut goals = goals.into_iter();
        let mut path: Vec<(usize, std::slice::Iter<usize>)> = Vec::new();
        loop {
            let next =
                path.last_mut().map_or_else(|| goals.next(), |(_, rest)| rest.next().copied());
            match next.map(|rule| (rule, visits[rule])) {
                Some((rule, Visit::Due)) => {
                    visits[rule] = Visit::OnPathAt(path.len());
                    path.push((rule, self.all[rule].inputs.iter()));
                }
                Some((_, Visit::OnPathAt(at))) => {
                    return Err(self.cycle(&Vec::from_iter(path[at..].iter().map(|step| step.0))));
                }
                Some((_, Visit::Ended)) => {}
                None => {
                    let Some((rule, _)) = path.pop() else { return Ok(order) };
                    visits[rule] = Visit::Ended;
                    order.push(rule);
                }
            }
        }
    }

    /// Each of `rules` needs the next, and the last one the first.
    fn cycle(&self, rules: &[usize]) -> Error {
        let (first, last) = (&self.all[rules[0]], &self.all[rules[rules.len() - 1]]);
        let step =
            |&rule: &usize| format!("{} (line {}) -> ", self.all[rule].target, self.all[rule].line);
        let steps: String = rules.iter().map(step).collect();
        (last.line, format!("the dependencies form a cycle: {steps}{}", first.target))
    }
}

/// The lines with their numbers. One that ends in a backslash goes on in the next.
fn logical_lines(bytes: &[u8]) -> Result<Vec<(usize, String)>, Error> {
    let text = str::from_utf8(bytes).map_err(|error| {
        let line = bytes[..error.valid_up_to()].split(|&byte| byte == b'\n').count();
        (line, "this is not UTF-8 text: save the file in that encoding".to_string())
    })?;
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let mut lines: Vec<(usize, String)> = Vec::new();
    for (number, line) in (1..).zip(text.split(['\n', '\r'])) {
        match lines.last_mut() {
            Some((_, start)) if start.ends_with('\\') => {
                start.pop();
                start.push(' ');
                start.push_str(line.trim());
            }
            _ => lines.push((number, line.trim_end().into())),
        }
    }
    Ok(lines)
}
