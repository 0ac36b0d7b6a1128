"""When a campaign's rounds are due."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

from cephbench.api.refusal import Refusal

# A nightly round that started any later would measure the day's load.
LATEST_START = timedelta(hours=1)
_NAMED = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *"}
_CRON_HELP = 'write minute, hour, day, month and weekday, as in "0 2 * * *"'
_SECOND = timedelta(seconds=1)


def read_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        problem = f"there is no zone {name!r}: use a name from the tz database, as in Europe/Berlin or Etc/UTC"
        raise Refusal("InvalidSpec", "spec.timeZone", problem) from None


@dataclass(frozen=True)
class RoundSchedule:
    line: str
    zone: ZoneInfo

    @classmethod
    def read(cls, line: str, zone: ZoneInfo, now: datetime) -> Self:
        schedule = cls(_NAMED.get(line, line), zone)
        try:
            if len(schedule.line.split()) != 5:
                raise CronSimError("Not five fields")
            schedule.after(now)
        except (CronSimError, StopIteration) as error:
            problem = f"{str(error).lower() or 'this time never comes'}: {_CRON_HELP}"
            raise Refusal("InvalidSpec", "spec.schedule", problem) from None
        return schedule

    def after(self, moment: datetime) -> datetime:
        times = (time.astimezone(UTC) for time in CronSim(self.line, moment.astimezone(self.zone)))
        # In the hour that comes twice, the first of the two may be past already.
        return next(time for time in times if time > moment)

    def due(self, since: datetime, now: datetime) -> datetime | None:
        """The first time from `since` on that has come, and is not too long ago to start a round for."""
        time = self.after(max(since, now - LATEST_START) - _SECOND)
        return time if time <= now else None

    def includes(self, time: datetime) -> bool:
        return self.after(time - _SECOND) == time
