import subprocess


def sh(script, stdin=None, seconds=300):
    """Runs it as root on the guest, and returns what it printed."""
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script], input=stdin, capture_output=True, text=True, timeout=seconds
    )
    assert done.returncode == 0, f"{script}: {done.stderr or done.stdout}"
    return done.stdout.strip()
