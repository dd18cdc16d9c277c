//! The launch templates of `node {}` are recovered like groups. `assert_settled` finds any that is left over.

use serde_json::{Value as Json, json};

use super::cli::{Cli, Ended};
use super::site::{Stop, When};
use super::{base, edited, only_winner, site_with, stop_at_every_call, without};

fn with_script(script: &str) -> Json {
    edited(|pair| pair["node"] = json!([{"setup_script": script}]))
}

fn on_spot() -> Json {
    edited(|pair| pair["spot"]["node"] = json!([{}]))
}

#[tokio::test(start_paused = true)]
async fn a_create_and_a_destroy() {
    stop_at_every_call(None, Some(with_script("one")), Some(with_script("one"))).await;
    stop_at_every_call(Some(with_script("one")), None, None).await;
}

#[tokio::test(start_paused = true)]
async fn an_edit_that_is_then_edited_again() {
    let [one, two, three] = ["one", "two", "three"].map(|script| Some(without("on_demand", with_script(script))));
    stop_at_every_call(one, two, three).await;
}

#[tokio::test(start_paused = true)]
async fn a_first_node_block_that_is_then_taken_back_or_destroyed() {
    stop_at_every_call(Some(base()), Some(on_spot()), Some(base())).await;
    stop_at_every_call(Some(base()), Some(on_spot()), None).await;
}

#[tokio::test(start_paused = true)]
async fn a_half_with_one_that_is_added_and_taken_back_or_is_removed() {
    let lone = || Some(without("spot", base()));
    stop_at_every_call(lone(), Some(on_spot()), lone()).await;
    stop_at_every_call(Some(on_spot()), lone(), lone()).await;
}

#[tokio::test(start_paused = true)]
async fn of_two_creates_at_once_the_one_that_is_refused_leaves_none_and_takes_none() {
    let (start, _) = site_with(None).await;
    for seed in 0..60 {
        let site = start.fork();
        let mut clis = [Cli::default(), Cli::default()];
        site.delay_calls(seed);
        let configs = [with_script("one"), with_script(if seed % 2 == 0 { "one" } else { "two" })];
        let [first, second] = &mut clis;
        let ended: [Ended; 2] =
            tokio::join!(first.run(&site, Some(&configs[0])), second.run(&site, Some(&configs[1]))).into();
        let winner = only_winner(&ended, seed);
        clis[winner].assert_settled(&site, Some(&configs[winner]), &format!("seed {seed}")).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_create_that_is_stopped_and_then_destroyed() {
    let (start, _) = site_with(None).await;
    let mut imports = 0;
    for kill in [false, true] {
        for call in 0.. {
            let site = start.fork();
            let mut cli = Cli::default();
            let stop = Stop { call, when: When::After, kill };
            site.stop_at(Some(stop));
            cli.run(&site, Some(&with_script("one"))).await;
            if !site.stop_at(None) {
                assert!(call > 5);
                break;
            }
            if kill {
                // Without a group there is nothing to import.
                if !site.aws.world().names().contains(&crate::SPOT.to_owned()) {
                    continue;
                }
                imports += 1;
                cli.import(&site, "shop:apps").await;
            }
            cli.converge(&site, None).await;
            cli.assert_settled(&site, None, &format!("after {stop:?}")).await;
        }
    }
    assert!(imports > 0, "every kill was skipped");
}
