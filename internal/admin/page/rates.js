// Rates, from the counts of successive snapshots.
import { sum } from "./format.js";

export const outcomes = ["written", "rejected", "unknown"];
export const trendSamples = 90;
const windowMS = 3000;

export class Rates {
  #started;
  #samples = [];
  // trend has the latest rates by outcome, with the count of waiting records.
  trend = [];

  add(status) {
    if (status.started !== this.#started) this.reset();
    this.#started = status.started;
    const at = performance.now();
    const totals = Object.fromEntries([...outcomes, "waiting"].map((name) => [name, sum(status.routes, (r) => r[name])]));
    this.#samples.push({ at, totals, routes: new Map(status.routes.map((r) => [r.name, r])) });
    while (this.#samples.length > 2 && at - this.#samples[1].at >= windowMS) this.#samples.shift();
    if (this.#samples.length === 1) return;
    const rates = Object.fromEntries(outcomes.map((name) => [name, this.#of((sample) => sample.totals[name])]));
    this.trend = [...this.trend.slice(1 - trendSamples), { ...rates, waiting: totals.waiting }];
  }

  reset() {
    this.#samples = [];
    this.trend = [];
  }

  // ofRoute is how fast one of a route's counts rises; NaN before the second snapshot.
  ofRoute(name, read) {
    return this.#of(({ routes }) => (routes.has(name) ? (read(routes.get(name)) ?? 0) : 0));
  }

  #of(read) {
    const [first, last] = [this.#samples[0], this.#samples.at(-1)];
    return first === last ? NaN : (Math.max(0, read(last) - read(first)) * 1000) / (last.at - first.at);
  }
}
