FROM python:3.13-slim AS build
COPY . /source
RUN python -m venv /opt/ctxwatch && /opt/ctxwatch/bin/pip install --no-cache-dir "/source[team,notify]"

FROM python:3.13-slim
RUN useradd --create-home --uid 1000 ctxwatch
COPY --from=build /opt/ctxwatch /opt/ctxwatch
ENV PATH=/opt/ctxwatch/bin:$PATH CTXWATCH_DESKTOP_NOTIFICATIONS=false PYTHONUNBUFFERED=1
USER ctxwatch
EXPOSE 19532
ENTRYPOINT ["ctxwatch"]
CMD ["serve", "--host", "0.0.0.0"]
