FROM python:3.11-slim

COPY . /src
RUN pip install --no-cache-dir --constraint /src/requirements.lock /src \
    && rm -r /src \
    && useradd --create-home weir \
    && install --directory --owner weir /data

USER weir
ENV WEIR_HOME=/data
VOLUME /data
EXPOSE 8000
CMD ["weir", "serve", "--host", "0.0.0.0"]
