"""Where each ship was at a given moment, how it moved, and how sure that is."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from sarship.globe import M_S_PER_KNOT, direction, length, to_xyz

STILL_M_S = 0.25  # below this, speed and course are the receiver's noise
TOP_M_S = 25.0
COARSE_M = 100.0  # a long-range message is rounded to 185 m
NEIGHBOURS = 3
# A step between two reports contradicts their speed if the distances differ by this factor.
SPEED_RATIO, MIN_STEP_M, MAX_STEP_S = 1.7, 200, 900


@dataclass(frozen=True)
class State:
    xyz: np.ndarray
    velocity: np.ndarray
    place_sd_m: np.ndarray
    velocity_sd_m_s: np.ndarray


@dataclass(frozen=True)
class Tracks:
    """Reports in order of ship, then time. `track` numbers the ships from 0."""

    reports: pd.DataFrame
    track: np.ndarray
    seconds: np.ndarray
    xyz: np.ndarray
    velocity: np.ndarray  # NaN where it is neither reported nor derivable

    @classmethod
    def of(cls, reports: pd.DataFrame, epoch: pd.Timestamp) -> "Tracks":
        reports = reports.sort_values(["mmsi", "time", "lat", "lon", "sog_kn", "cog_deg"])
        tracks = cls._raw(reports.drop_duplicates(["mmsi", "time", "lat", "lon"]), epoch)
        tracks = cls._raw(tracks._without_false_speeds(), epoch)
        tracks = cls._raw(tracks.reports[~tracks._wild()].drop_duplicates(["mmsi", "time"]), epoch)
        unknown = np.isnan(tracks.velocity[:, 0])
        tracks.velocity[unknown] = tracks._velocity_between_reports()[unknown]
        return tracks

    @classmethod
    def _raw(cls, reports: pd.DataFrame, epoch: pd.Timestamp) -> "Tracks":
        lat, lon, sog, cog = (
            reports[c].to_numpy(float) for c in ("lat", "lon", "sog_kn", "cog_deg")
        )
        speed = sog[:, None] * M_S_PER_KNOT
        velocity = np.where(speed < STILL_M_S, 0, speed * direction(lat, lon, cog))
        seconds = (reports["time"] - epoch).dt.total_seconds().to_numpy()
        return cls(reports, pd.factorize(reports["mmsi"])[0], seconds, to_xyz(lat, lon), velocity)

    def _neighbour(self, step: int) -> tuple[np.ndarray, np.ndarray]:
        """Each report's neighbour, and whether that is another report of the same ship."""
        own = np.arange(len(self.track))
        other = np.clip(own + step, 0, len(own) - 1)
        return other, (self.track[other] == self.track) & (other == own + step)

    def _without_false_speeds(self) -> pd.DataFrame:
        """The reports, with no speed for a ship whose positions mostly contradict it."""
        other, same = self._neighbour(1)
        gap_s = self.seconds[other] - self.seconds
        moved_m = length(self.xyz[other] - self.xyz)
        speed = self.reports["sog_kn"].to_numpy(float) * M_S_PER_KNOT
        said_m = (speed + speed[other]) / 2 * gap_s
        telling = same & (gap_s < MAX_STEP_S) & (moved_m < TOP_M_S * gap_s)
        telling &= np.fmax(moved_m, said_m) > MIN_STEP_M
        false = telling & ((said_m > SPEED_RATIO * moved_m) | (moved_m > SPEED_RATIO * said_m))
        false_steps, steps = (np.bincount(self.track, each) for each in (false, telling))
        is_false = (false_steps >= 2) & (false_steps > 2 / 3 * steps)
        return self.reports.assign(sog_kn=self.reports["sog_kn"].mask(is_false[self.track]))

    def _wild(self) -> np.ndarray:
        """Reports that no neighbour bears out, in a track whose others bear each other out."""
        support = np.zeros(len(self.track), dtype=bool)
        for step in (*range(-NEIGHBOURS, 0), *range(1, NEIGHBOURS + 1)):
            other, same = self._neighbour(step)
            gap_s = self.seconds[other] - self.seconds
            moved = self.xyz[other] - self.xyz
            mean = (self.velocity + self.velocity[other]) / 2
            slack = np.abs(gap_s) * (0.3 + length(mean) * np.minimum(0.1 + np.abs(gap_s) / 1000, 1))
            agrees = length(moved - mean * gap_s[:, None]) < 200 + slack
            agrees &= length(self.velocity - self.velocity[other]) < 3 + 0.01 * np.abs(gap_s)
            possible = np.isnan(slack) & (length(moved) < 200 + TOP_M_S * np.abs(gap_s))
            support |= same & (agrees | possible)
        return ~support & (np.bincount(self.track, support)[self.track] > 0)

    def _velocity_between_reports(self) -> np.ndarray:
        own = np.arange(len(self.track))
        before, after = (
            np.where(same, other, own) for other, same in map(self._neighbour, (-1, 1))
        )
        gap_s = self.seconds[after] - self.seconds[before]
        velocity = (self.xyz[after] - self.xyz[before]) / np.where(gap_s > 0, gap_s, np.nan)[
            :, None
        ]
        return np.where(length(velocity)[:, None] < TOP_M_S, velocity, np.nan)

    def at(self, track: np.ndarray, seconds: np.ndarray) -> State:
        """Between the reports on either side, or else by speed and course from the nearest."""
        span = 2 * max(np.abs(self.seconds).max(), np.abs(seconds).max(initial=0)) + 1
        after = np.searchsorted(self.track * span + self.seconds, track * span + seconds)
        first = np.searchsorted(self.track, track)
        last = np.searchsorted(self.track, track, "right") - 1
        a, b = np.clip(after - 1, first, last), np.clip(after, first, last)
        (from_a, sd_a), (_, sd_b) = self._reckon(a, seconds), self._reckon(b, seconds)
        gap_s = self.seconds[b] - self.seconds[a]
        u = np.divide(seconds - self.seconds[a], gap_s, out=np.zeros(len(a)), where=gap_s > 0)[
            :, None
        ]
        velocity_a, velocity_b = np.nan_to_num(self.velocity[a]), np.nan_to_num(self.velocity[b])
        # A cubic through both reports and their velocities, which follows a steady turn.
        bend = (velocity_a - velocity_b) * gap_s[:, None] / 2
        miss = self.xyz[b] - self.xyz[a] - (velocity_a + velocity_b) * gap_s[:, None] / 2
        line = self.xyz[a] + u * (self.xyz[b] - self.xyz[a])
        curve = line + u * (1 - u) * (bend + (2 * u - 1) * miss)
        middle = (4 * u * (1 - u))[:, 0]
        velocity = velocity_a + u * (velocity_b - velocity_a)
        near_s = np.minimum(np.abs(seconds - self.seconds[a]), np.abs(seconds - self.seconds[b]))
        speed = np.maximum(length(velocity_a), length(velocity_b))
        unknown = np.isnan(self.velocity[a, 0] + self.velocity[b, 0])
        return State(
            np.where(gap_s[:, None] > 0, curve, from_a),
            velocity,
            np.minimum(sd_a, sd_b) * np.where(gap_s > 0, 0.6, 1)
            + middle * (0.3 * length(miss) + 0.05 * length(bend)),
            0.1
            + speed * np.minimum(0.03 + near_s / 3000, 0.5)
            + 0.25 * middle * length(velocity_a - velocity_b)
            + 3 * unknown,
        )

    def _reckon(self, rows: np.ndarray, seconds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        ahead_s = seconds - self.seconds[rows]
        speed, away_s = length(self.velocity[rows]), np.abs(ahead_s)
        steering = speed * away_s * np.minimum(0.03 + away_s / 6000, 0.3)
        swinging = np.minimum(0.15 * away_s, 60 + 0.03 * away_s)
        sd_m = np.where(np.isnan(speed), 3 * away_s, steering + swinging)
        sd_m += COARSE_M * self.reports["coarse"].to_numpy()[rows]
        return self.xyz[rows] + np.nan_to_num(self.velocity[rows]) * ahead_s[:, None], sd_m
